"""IIGAT's words: cut by NLTK's tokenisers, with no downloaded data, and looked up in a table of words."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.models.iigat.settings import IigatDescription
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.text.characters import Characters
from docsieve.text.hashing import HashIndex
from docsieve.text.words import LONGEST_WORD, Words, hash_words

_CHARACTERS_PER_WORD = 32  # Far above any real text's, so that cutting a long text first loses no word.
_SHORTEST_STEM = 4
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# English clitics and punctuation are words of their own, as in GloVe's vocabulary. So is a Chinese character.
_WORD = rf"n't\b|'(?:s|re|ve|ll|d|m)\b|[^\W{_UNSPACED}]+|\S"


@dataclass(frozen=True)
class NltkSplitter:
    """A `Splitter` that gives each text's first words, in lower case."""

    tokenizer: str
    max_tokens: int
    masked: bool = True

    def __call__(self, texts: pa.Array) -> Words:
        tokenize, spaced = _tokenizer(self.tokenizer), pc.replace_substring_regex(texts, r"\s\s+", " ")
        heads = pc.utf8_slice_codeunits(spaced, 0, self.max_tokens * _CHARACTERS_PER_WORD).to_pylist()
        heads = [unicodedata.normalize("NFKC", head).lower().replace("\u2019", "'") for head in heads]
        if self.masked:
            heads = Characters.of(pa.array(heads, pa.large_string())).masked().strings()
        lists = [[word for word in tokenize(head)[: self.max_tokens] if len(word) <= LONGEST_WORD] for head in heads]
        return Words.of(pa.array(lists, pa.large_list(pa.large_string())))


class Lexicon:
    """From texts to rows of a table of word vectors. One more row, the last, stands for a text with no known word."""

    def __init__(self, file: Location, settings: IigatDescription, *, masked: bool = True) -> None:
        arrays = read_arrays(file)
        self._split = NltkSplitter(settings.tokenizer, settings.max_tokens, masked)
        self._index, self._stopped = HashIndex(arrays["words"].copy()), arrays["stop_words"]
        self._blank, self._stems = len(arrays["words"]), settings.extra_words > 0

    @staticmethod
    def write(file: Location, words: pa.Array | Sequence[str], stop_words: Sequence[str]) -> None:
        write_arrays(file, {"words": hash_words(words), "stop_words": hash_words(stop_words)})

    def ids(self, texts: pa.Array) -> pa.Array:
        """For each text, its words' rows in reading order. Stop words and words without a row are left out."""
        words = self._split(texts)
        distinct, first, codes = np.unique(words.hashes, return_index=True, return_inverse=True)
        rows = self._rows(distinct)
        if self._stems:
            unknown = np.flatnonzero((rows < 0) & ~np.isin(distinct, self._stopped))
            rows[unknown] = self._longest_stems(words.spell(first[unknown]))
        lists = (own[own >= 0] for own in np.split(rows[codes], words.offsets[1:])[:-1])
        return pa.array([own if len(own) else [self._blank] for own in lists], pa.large_list(pa.int32()))

    def _rows(self, hashes: np.ndarray) -> np.ndarray:
        return np.where(np.isin(hashes, self._stopped), -1, self._index.find(hashes))

    def _longest_stems(self, unknown: list[str]) -> np.ndarray:
        """The row of the longest word that each starts with, or -1."""
        stems = [[word[:end] for end in range(_SHORTEST_STEM, len(word)) if word.isalpha()] for word in unknown]
        rows = iter(self._rows(hash_words([stem for own in stems for stem in own])).tolist())
        return np.array([[-1, *(row for row in islice(rows, len(own)) if row >= 0)][-1] for own in stems], np.int32)


@cache
def _tokenizer(name: str) -> Callable[[str], list[str]]:
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer, RegexpTokenizer

    if name == "regexp":
        pattern = RegexpTokenizer(_WORD)
        return lambda text: pattern.tokenize(text.replace("n't", " n't"))
    sentences, words = PunktSentenceTokenizer(), NLTKWordTokenizer()  # `word_tokenize`, but with Punkt untrained.
    return lambda text: [word for sentence in sentences.tokenize(text) for word in words.tokenize(sentence)]
