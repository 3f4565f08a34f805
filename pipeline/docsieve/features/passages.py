"""Runs of eight words, as numbers. Two texts rarely share one unless they quote each other or a third."""

import zlib

import numpy as np
import pyarrow as pa

from docsieve.features.words import Words, split_words

_WORDS = 8
_BASE = np.uint64(0x9E3779B97F4A7C15)


def passages(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each run, and the position of its text."""
    words = Words.of(split_words(texts))
    codes = np.array([zlib.crc32(word.encode()) for word in words.distinct.to_pylist()], np.uint64)[words.codes]
    starts = np.flatnonzero(words.owners[: 1 - _WORDS] == words.owners[_WORDS - 1 :])
    hashes = np.zeros(len(starts), np.uint64)
    for offset in range(_WORDS):
        hashes = hashes * _BASE + codes[starts + offset]
    return hashes, words.owners[starts]
