"""A text's n-grams: its words, their stems or their runs of four letters, and pairs of adjacent words.

In a script without spaces each character is a word, and runs of three and four characters are n-grams too.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from docsieve.kernels import kernel
from docsieve.text.hashing import KIND_BITS, SEED, combine, extend, finish, hash_span
from docsieve.text.vocabulary import Vocabulary, count_terms, occurrences
from docsieve.text.words import Words

type Parts = Literal["stems", "grams"] | None
"""What links a word to those that are spelled like it. Neither needs a dictionary, so both work in any language."""

WORD, PAIR, STEM, GRAM, THREE_CHARACTERS, FOUR_CHARACTERS = range(6)
"""The kinds, which are the lowest bits of an n-gram's hash."""
SPANS = np.array([1, 2, 1, 1, 3, 4])
"""The number of words that each kind covers."""

_STEM_LETTERS = 5
_OPEN, _CLOSE = np.uint32(ord("<")), np.uint32(ord(">"))  # Around a word, so that its first and last grams differ.
_FIRST_UNSPACED = 0xE00
_TITLED = 20, 60  # A text of fewer words than the first has no title to speak of; by the second it may well have.
_FADING = np.exp(np.arange(501, dtype=np.float32) / -12)  # Of the emphasis on a text's opening, word by word.


def kinds_of(hashes: np.ndarray) -> np.ndarray:
    return (hashes & KIND_BITS).astype(np.int8)


@dataclass(frozen=True)
class Ngrams:
    words: Words
    hashes: np.ndarray
    offsets: np.ndarray
    """The n-grams that begin at word j are those from `offsets[j]` up to `offsets[j + 1]`."""

    @classmethod
    def of(cls, words: Words, *, pairs: bool, parts: Parts) -> Ngrams:
        spans = words.hashes, words.offsets, words.codes, words.starts, words.ends
        return cls(words, *_hash_ngrams(*spans, pairs, parts == "stems", parts == "grams"))

    @property
    def positions(self) -> np.ndarray:
        """The word at which each begins."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def count_ngrams(words: Words, *, pairs: bool, parts: Parts) -> pa.Table:
    """For `Vocabulary.from_counts`."""
    ngrams = Ngrams.of(words, pairs=pairs, parts=parts)
    firsts = ngrams.positions
    return count_terms(occurrences(words, ngrams.hashes, firsts, firsts + SPANS[kinds_of(ngrams.hashes)] - 1))


class NgramCounter:
    """Finds and counts the n-grams of a vocabulary."""

    def __init__(self, vocabulary: Vocabulary, opening: float) -> None:
        """The first word of a long text counts 1 + `opening` times."""
        self._index, self._size, self._opening = vocabulary.index, len(vocabulary), opening
        kinds = np.bincount(kinds_of(vocabulary.hashes), minlength=len(SPANS))
        self._pairs = bool(kinds[SPANS > 1].any())
        self._parts: Parts = "grams" if kinds[GRAM] else "stems" if kinds[STEM] else None

    def find(self, words: Words) -> tuple[Ngrams, np.ndarray]:
        """The n-grams, and each one's position in the vocabulary or -1."""
        ngrams = Ngrams.of(words, pairs=self._pairs, parts=self._parts)
        return ngrams, self._index.find(ngrams.hashes)

    def __call__(self, words: Words) -> csr_array:
        """[texts, n-grams]. A row's columns are in the order of the text."""
        ngrams, ids = self.find(words)
        extra = np.interp(words.lengths, _TITLED, (0, self._opening)).astype(np.float32)
        tallied = _tally(ids, ngrams.offsets, words.offsets, extra, np.zeros(self._size + 1, np.float32))
        return csr_array(tallied, shape=(len(words), self._size))


@kernel
def _hash_ngrams(
    words: np.ndarray,
    texts: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    pairs: bool,
    stems: bool,
    grams: bool,
) -> tuple[np.ndarray, np.ndarray]:
    hashes = np.empty(5 * len(words) + grams * (ends - starts).sum(), np.uint64)
    offsets, count = np.zeros(len(words) + 1, np.int64), 0
    for text in range(len(texts) - 1):
        for word in range(texts[text], texts[text + 1]):
            start, end = starts[word], ends[word]
            hashes[count] = words[word]
            count += 1
            if stems:
                hashes[count] = hash_span(codes, start, min(end, start + _STEM_LETTERS), STEM)
                count += 1
            if grams:  # The states of the grams that have one, two and three letters so far.
                two, one = extend(extend(SEED, _OPEN), codes[start]), extend(SEED, codes[start])
                three = two
                for at in range(start + 1, end):
                    code = codes[np.uint64(at)]
                    hashes[count] = finish(extend(three, code), GRAM)
                    count += at > start + 1
                    three, two, one = extend(two, code), extend(one, code), extend(SEED, code)
                hashes[count] = finish(extend(three, _CLOSE), GRAM)
                count += 1
            left = texts[text + 1] - word
            if pairs and left > 1:
                hashes[count] = finish(combine(words[word], words[word + 1]), PAIR)
                count += 1
                if codes[start] >= _FIRST_UNSPACED:
                    for size in range(3, min(left, 4) + 1):
                        if ends[word + size - 1] - start == size:
                            hashes[count] = hash_span(codes, start, start + size, THREE_CHARACTERS + size - 3)
                            count += 1
            offsets[word + 1] = count
    return hashes[:count], offsets


@kernel
def _tally(
    ids: np.ndarray, words: np.ndarray, texts: np.ndarray, extra: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CSR's three arrays. `sums` is scratch space of zeros: one for unknown n-grams, then one for each column.

    In three loops, because one would make each store's address wait for a load that misses the cache.
    """
    counts, columns = np.empty(len(ids), np.float32), np.empty(len(ids), np.int32)
    rows, size = np.zeros(len(texts), np.int32), np.uint64(0)
    for text in range(len(texts) - 1):
        for word in range(texts[text], texts[text + 1]):
            emphasis = np.float32(1) + extra[text] * _FADING[min(word - texts[text], len(_FADING) - 1)]
            for at in range(np.uint64(words[word]), np.uint64(words[word + 1])):
                sums[np.uint32(ids[at] + 1)] += emphasis
        sums[0], start, end = 0, np.uint64(words[texts[text]]), np.uint64(words[texts[text + 1]])
        for at in range(start, end):  # An n-gram's first occurrence takes its whole sum.
            column = np.uint32(ids[at] + 1)
            counts[at], sums[column] = sums[column], 0
        for at in range(start, end):
            count = counts[at]
            counts[size], columns[size] = count, ids[at]
            size += np.uint64(count > 0)
        rows[text + 1] = size
    return counts[:size], columns[:size], rows
