"""Texts to words: lower-cased runs of letters and digits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus.arrays import strings, to_numpy
from docsieve.kernels import kernel
from docsieve.text.characters import Characters, decode
from docsieve.text.hashing import SEED, combine, extend, finish, hash_spans

LONGEST_WORD = 40
"""Longer runs of letters are hashes, keys and encoded files, and are left out."""

_BETWEEN, _LETTER, _ALONE, _UNSEEN = range(4)
_CONTEXT_WORDS = 2


@dataclass(frozen=True)
class WordRules:
    """A model keeps the rules that it was trained with."""

    masked: bool = True
    """E-mail addresses and long numbers are masked."""
    unspaced: tuple[str, ...] = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar")
    """In these scripts each character is a word. So is an emoji, a currency sign, `!`, `?` and `%`."""


@dataclass(frozen=True)
class Words:
    """Many texts' words, end to end."""

    hashes: np.ndarray
    offsets: np.ndarray
    """Text i has the words from `offsets[i]` up to `offsets[i + 1]`."""
    codes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    """Word j is spelled `codes[starts[j] : ends[j]]`."""

    @classmethod
    def of(cls, lists: pa.Array) -> Words:
        """From a list of strings for each text, as another tokeniser gives them."""
        spelled = Characters.of(lists.flatten())
        offsets = np.append(0, np.cumsum(to_numpy(pc.list_value_length(lists)), dtype=np.int64))
        hashes = hash_spans(spelled.codes, spelled.offsets)
        return cls(hashes, offsets, spelled.codes, spelled.offsets[:-1], spelled.offsets[1:])

    def __len__(self) -> int:
        """The number of texts."""
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each word's text."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def take(self, rows: np.ndarray) -> Words:
        """Those texts, for ascending `rows`."""
        if len(rows) == len(self):
            return self
        offsets = np.append(0, np.cumsum(self.lengths[rows]))
        kept = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], self.lengths[rows])
        return Words(self.hashes[kept], offsets, self.codes, self.starts[kept], self.ends[kept])

    def spell(self, positions: np.ndarray) -> list[str]:
        spans = zip(self.starts[positions].tolist(), self.ends[positions].tolist(), strict=True)
        return [decode(self.codes[start:end]) for start, end in spans]

    def contexts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each word, a hash of the two before it and one of the two after it.

        Where the text ends sooner, a hash of the whole text stands in.
        """
        places = np.arange(len(self.hashes)) - self.offsets[self.owners]
        sums = np.append(np.uint64(0), np.cumsum(combine(self.hashes, places.astype(np.uint64))))
        whole = np.diff(sums[self.offsets])[self.owners]
        before, after = np.zeros_like(whole), np.zeros_like(whole)
        for step in range(1, _CONTEXT_WORDS + 1):
            before, after = combine(before, np.roll(self.hashes, step)), combine(after, np.roll(self.hashes, -step))
        room = self.lengths[self.owners] - 1 - places
        return np.where(places < _CONTEXT_WORDS, whole, before), np.where(room < _CONTEXT_WORDS, whole, after)


type Splitter = Callable[[pa.Array], Words]
"""It must pickle."""


def split_words(texts: pa.Array, rules: WordRules = WordRules()) -> Words:
    characters = Characters.normalised(texts).masked() if rules.masked else Characters.normalised(texts)
    kinds = _character_kinds(rules.unspaced, characters.codes)
    hashes, offsets, starts, ends = _split(characters.codes, characters.offsets, kinds)
    return Words(hashes, offsets, characters.codes, starts, ends)


def split_with(tokenise: Callable[[pa.Array], pa.Array], texts: pa.Array) -> Words:
    """With `partial`, a `Splitter` from a function that gives a list of strings for each text."""
    return Words.of(tokenise(texts))


def hash_words(words: pa.Array | Sequence[str]) -> np.ndarray:
    spelled = Characters.of(words if isinstance(words, pa.Array) else strings(words))
    return hash_spans(spelled.codes, spelled.offsets)


def _character_kinds(unspaced: tuple[str, ...], codes: np.ndarray) -> np.ndarray:
    """A table by code point, which is filled in as characters are met: all of Unicode would take a second."""
    kinds, others = _known_kinds(unspaced), codes[codes > 127] if codes.max(initial=0) > 127 else codes[:0]
    if len(unseen := np.unique(others[kinds[others] == _UNSEEN])):
        characters = strings(list(decode(unseen)))
        alone = "".join(rf"\p{{{name}}}" for name in (*unspaced, "So", "Sc"))
        found = [
            to_numpy(pc.match_substring_regex(characters, f"[{kind}]").cast(pa.int8())) > 0
            for kind in (alone, r"\pL\pN\pM")
        ]
        kinds[unseen] = np.select(found, [_ALONE, _LETTER], _BETWEEN)
    return kinds


@cache
def _known_kinds(unspaced: tuple[str, ...]) -> np.ndarray:
    kinds = np.full(0x110000, _UNSEEN, np.uint8)
    kinds[:128] = [
        _ALONE if mark in "$!?%" else _LETTER if mark.isalnum() else _BETWEEN for mark in map(chr, range(128))
    ]
    return kinds


@kernel
def _split(codes: np.ndarray, texts: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, ...]:
    hashes, offsets = np.empty(len(codes), np.uint64), np.zeros(len(texts), np.int64)
    starts, ends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    count = 0
    for text in range(len(texts) - 1):
        at, end = np.uint64(texts[text]), np.uint64(texts[text + 1])  # Unsigned, so that indexing needs no check.
        while at < end:
            kind, start, state = kinds[codes[at]], at, extend(SEED, codes[at])
            at += np.uint64(1)
            if kind == _LETTER:
                while at < end and kinds[codes[at]] == _LETTER:
                    state = extend(state, codes[at])
                    at += np.uint64(1)
            if kind != _BETWEEN and at - start <= LONGEST_WORD:
                hashes[count], starts[count], ends[count] = finish(state, 0), start, at
                count += 1
        offsets[text + 1] = count
    return hashes[:count].copy(), offsets, starts[:count].copy(), ends[:count].copy()
