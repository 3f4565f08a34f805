"""Runs of about eight words, as numbers. Two texts rarely share one unless they quote each other or a third."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_LETTERS = 36  # Not a count of words, since in Thai or Japanese each character is one.
_WITHOUT_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_ODD = np.uint64(0x9E3779B97F4A7C15)


def passages(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A hash of the shortest run from each word on that has enough letters, and the position of its text."""
    words, owners = _words(texts)
    coded = words.dictionary_encode()
    distinct, places = coded.dictionary, coded.indices.to_numpy()
    sizes = pc.utf8_length(distinct).to_numpy()[places]
    letters = np.cumsum(sizes)
    ends = np.searchsorted(letters, letters - sizes + _LETTERS)
    starts = np.flatnonzero(ends < np.cumsum(np.bincount(owners))[owners])
    codes = np.array([zlib.crc32(word.encode()) for word in distinct.to_pylist()], np.uint64)[places] * _ODD
    # Each word is scrambled with the next, so that a sum over the run depends on their order.
    links = (codes ^ (np.roll(codes, -1) >> np.uint64(17))) * _ODD
    before = np.cumsum(links) - links
    return before[ends[starts]] - before[starts] + codes[ends[starts]], owners[starts]


def _words(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Lower-cased runs of letters and digits, end to end, and for each the position of its text."""
    spaced = pc.replace_substring_regex(pc.utf8_lower(texts), _WITHOUT_SPACES, r" \0 ")
    lists = pc.ascii_split_whitespace(pc.replace_substring_regex(spaced, r"[^\pL\pN\pM ]+", " "))
    words, owners = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    kept = pc.binary_length(words).to_numpy() > 0
    return words.filter(kept), owners[kept]
