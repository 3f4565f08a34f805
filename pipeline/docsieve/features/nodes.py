"""The nodes of the word evidence: words, their stems, and pairs of adjacent words."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from docsieve.features.vocabulary import Index, tally
from docsieve.features.words import Words, flatten, regroup, split_words

_STEM_LETTERS = 5  # A stem that needs no dictionary, and so works in any language that adds endings.
_OPENING_WORDS = 12
_TITLED = 20, 60  # A text of fewer words than the first has no title to speak of; by the second it may well have.


def split_nodes(texts: pa.Array, *, pairs: bool, stems: bool) -> pa.Array:
    """The names of each text's nodes. Only a pair holds a space, and only a stem ends in a star."""
    words, owners = flatten(split_words(texts))
    firsts = np.flatnonzero(owners[:-1] == owners[1:])
    kinds = [(words, owners)]
    if pairs:
        kinds.append((_join(words.take(firsts), words.take(firsts + 1), " "), owners[firsts]))
    if stems:
        kinds.append((_stems(words), owners))
    names, owned = zip(*kinds, strict=True)
    order = np.argsort(np.concatenate(owned), kind="stable")
    return regroup(pa.concat_arrays(names).take(order), np.concatenate(owned)[order], len(texts))


def is_pair(names: pa.Array) -> np.ndarray:
    return np.asarray(pc.match_substring(names, " "))


def is_stem(names: pa.Array) -> np.ndarray:
    return np.asarray(pc.ends_with(names, "*"))


class Nodes:
    """Finds a text's nodes without spelling out its pairs, which are looked up as numbers."""

    def __init__(self, names: pa.Array) -> None:
        self.count, paired = len(names), is_pair(names)
        parts = pa.concat_arrays([names.filter(~paired), pc.split_pattern(names.filter(paired), " ").flatten()])
        coded = parts.dictionary_encode()
        self._parts, self._size = Index(coded.dictionary), len(coded.dictionary)
        singles, halves = np.split(coded.indices.to_numpy().astype(np.int64), [(~paired).sum()])
        self._single = np.full(self._size + 1, -1)  # The last is for an unknown word's -1.
        self._single[singles] = np.flatnonzero(~paired)
        keys = halves[0::2] * self._size + halves[1::2]
        order = np.argsort(keys)
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)
        self._pair = np.flatnonzero(paired)[order]

    def find(self, words: Words) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For words, stems and then pairs: the positions in `words` at which a node starts, and those nodes."""
        own = self._parts.ids(words.distinct)
        for parts in (own, self._parts.ids(_stems(words.distinct))):
            nodes = self._single[parts][words.codes]
            positions = np.flatnonzero(nodes >= 0)
            yield positions, nodes[positions]
        parts = own[words.codes]
        firsts = np.flatnonzero((words.owners[:-1] == words.owners[1:]) & (parts[:-1] >= 0) & (parts[1:] >= 0))
        keys = parts[firsts] * self._size + parts[firsts + 1]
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


def _stems(words: pa.Array) -> pa.Array:
    return _join(pc.utf8_slice_codeunits(words, 0, _STEM_LETTERS), pa.scalar("", words.type), "*")


def _join(firsts: pa.Array, seconds: pa.Array | pa.Scalar, between: str) -> pa.Array:
    return pc.binary_join_element_wise(firsts, seconds, pa.scalar(between, firsts.type))
