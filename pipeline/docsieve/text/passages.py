"""Runs of about eight words, as numbers. Two texts rarely share one unless they quote each other or a third."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.text.words import Words, split_words

_LETTERS = 36  # Not a count of words, since in Thai or Japanese each character is one.
_ODD = np.uint64(0x9E3779B97F4A7C15)


def passages(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A hash of the shortest run from each word on that has enough letters, and the position of its text."""
    words = Words.of(split_words(texts))
    sizes = pc.utf8_length(words.distinct).to_numpy()[words.codes]
    letters = np.cumsum(sizes)
    ends = np.searchsorted(letters, letters - sizes + _LETTERS)
    starts = np.flatnonzero(ends < np.cumsum(words.lengths)[words.owners])
    codes = np.array([zlib.crc32(word.encode()) for word in words.distinct.to_pylist()], np.uint64)[words.codes] * _ODD
    # Each word is scrambled with the next, so that a sum over the run depends on their order.
    links = (codes ^ (np.roll(codes, -1) >> np.uint64(17))) * _ODD
    before = np.cumsum(links) - links
    return before[ends[starts]] - before[starts] + codes[ends[starts]], words.owners[starts]
