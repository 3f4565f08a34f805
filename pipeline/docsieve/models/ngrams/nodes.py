"""The nodes of the word evidence: words, their stems or their runs of four letters, and pairs of adjacent words."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from docsieve.text.vocabulary import Index, tally
from docsieve.text.words import Words, flatten, regroup, split_words

Parts = Literal["stems", "grams"] | None
"""What links a word to those that are spelled like it. Neither needs a dictionary, so both work in any language."""

_STEM_LETTERS, _GRAM_LETTERS = 5, 4
_STEM_MARK, _GRAM_MARK = "*", "#"  # No word holds one of these, or a space.
_WORDS_AT_ONCE = 10_000  # An encoded attachment is a million distinct words.
_OPENING_WORDS = 12
_TITLED = 20, 60  # A text of fewer words than the first has no title to speak of; by the second it may well have.


def split_nodes(texts: pa.Array, *, pairs: bool, parts: Parts) -> pa.Array:
    """The names of each text's nodes."""
    words = Words.of(split_words(texts))
    names, positions = flatten(pa.concat_arrays(list(_spellings(words.distinct, parts))).take(words.codes))
    owners = words.owners[positions]
    if pairs:
        firsts = np.flatnonzero(words.owners[:-1] == words.owners[1:])
        halves = (words.distinct.take(words.codes[firsts + offset]) for offset in (0, 1))
        names = pa.concat_arrays([names, pc.binary_join_element_wise(*halves, pa.scalar(" ", names.type))])
        owners = np.concatenate([owners, words.owners[firsts]])
    order = np.argsort(owners, kind="stable")
    return regroup(names.take(order), owners[order], len(texts))


def is_pair(names: pa.Array) -> np.ndarray:
    return np.asarray(pc.match_substring(names, " "))


def is_stem(names: pa.Array) -> np.ndarray:
    return np.asarray(pc.ends_with(names, _STEM_MARK))


def is_gram(names: pa.Array) -> np.ndarray:
    return np.asarray(pc.ends_with(names, _GRAM_MARK))


class Nodes:
    """Finds a text's nodes without spelling out its pairs, which are looked up as numbers."""

    def __init__(self, names: pa.Array) -> None:
        self.count, paired = len(names), is_pair(names)
        self._parts: Parts = "grams" if is_gram(names).any() else "stems" if is_stem(names).any() else None
        unpaired = [names.filter(~paired), pc.split_pattern(names.filter(paired), " ").flatten()]
        coded = pa.concat_arrays(unpaired).dictionary_encode()
        self._index, self._size = Index(coded.dictionary), len(coded.dictionary)
        singles, halves = np.split(coded.indices.to_numpy().astype(np.int64), [(~paired).sum()])
        self._single = np.full(self._size + 1, -1, np.int32)  # The last is for an unknown word's -1.
        self._single[singles] = np.flatnonzero(~paired)
        keys = halves[0::2] * self._size + halves[1::2]
        order = np.argsort(keys)
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)
        self._pair = np.flatnonzero(paired)[order]

    def find(self, words: Words) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For words and their parts, and then for pairs: positions in `words`, and a node that starts at each."""
        ids, known = zip(*map(self._look_up, _spellings(words.distinct, self._parts)), strict=True)
        nodes, positions = flatten(pa.concat_arrays(known).take(words.codes))
        yield positions, nodes.to_numpy()
        own = np.concatenate(ids)[words.codes]
        firsts = np.flatnonzero((words.owners[:-1] == words.owners[1:]) & (own[:-1] >= 0) & (own[1:] >= 0))
        keys = own[firsts] * self._size + own[firsts + 1]
        places = np.searchsorted(self._keys, keys)
        found = self._keys[places] == keys
        yield firsts[found], self._pair[places[found]]

    def counts(self, words: Words, found: list[tuple[np.ndarray, np.ndarray]], opening: float) -> csr_array:
        """[texts, nodes], from what `find` gave. The first word of a long text counts 1 + `opening` times."""
        positions, nodes = map(np.concatenate, zip(*found, strict=True))
        from_start = np.arange(len(words.codes)) - (np.cumsum(words.lengths) - words.lengths)[words.owners]
        extra = np.interp(words.lengths, _TITLED, (0, opening)).astype(np.float32)
        emphasis = 1 + extra[words.owners] * np.exp(np.minimum(from_start, 500).astype(np.float32) / -_OPENING_WORDS)
        return tally(words.owners[positions], nodes, (len(words.lengths), self.count), emphasis[positions])

    def _look_up(self, spellings: pa.Array) -> tuple[np.ndarray, pa.Array]:
        """Each word's number, as half of a pair, and a list of its nodes."""
        names = Words.of(spellings)
        ids = self._index.ids(names.distinct)[names.codes]
        nodes = self._single[ids]
        known = regroup(pa.array(nodes[nodes >= 0]), names.owners[nodes >= 0], len(spellings))
        return ids[np.cumsum(names.lengths) - names.lengths], known


def _spellings(words: pa.Array, parts: Parts) -> Iterator[pa.Array]:
    """For each word, a list of the word itself and the names of its parts. In pieces, and at least one."""

    def spell(word: str) -> list[str]:
        if parts == "grams":
            ended = f"<{word}>"
            starts = range(max(len(ended) - _GRAM_LETTERS, 0) + 1)
            return [word] + [ended[start : start + _GRAM_LETTERS] + _GRAM_MARK for start in starts]
        return [word, word[:_STEM_LETTERS] + _STEM_MARK] if parts else [word]

    for start in range(0, max(len(words), 1), _WORDS_AT_ONCE):
        piece = words[start : start + _WORDS_AT_ONCE].to_pylist()
        yield pa.array(list(map(spell, piece)), pa.large_list(pa.large_string()))
