"""IIGAT's words: cut by NLTK's tokenisers, with no downloaded data, and looked up in a table of words."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from docsieve.models.iigat.settings import IigatSettings
from docsieve.store.location import Location

_CHARACTERS_PER_WORD = 32  # Far above any real text's, so that cutting a long text first loses no word.
_LONGEST_WORD = 40
_SHORTEST_STEM = 4
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# English clitics and punctuation are words of their own, as in GloVe's vocabulary. So is a Chinese character.
_WORD = rf"n't\b|'(?:s|re|ve|ll|d|m)\b|[^\W{_UNSPACED}]+|\S"


@dataclass(frozen=True)
class NltkSplitter:
    """A `Splitter` that gives each text's first words, in lower case."""

    tokenizer: str
    max_tokens: int

    @classmethod
    def of(cls, settings: IigatSettings) -> NltkSplitter:
        return cls(settings.tokenizer, settings.max_tokens)

    def __call__(self, texts: pa.Array) -> pa.Array:
        return pa.array(self.lists(texts), pa.large_list(pa.large_string()))

    def lists(self, texts: pa.Array) -> Iterator[list[str]]:
        tokenize = _tokenizer(self.tokenizer)
        spaced = pc.replace_substring_regex(texts, r"\s\s+", " ")
        for head in pc.utf8_slice_codeunits(spaced, 0, self.max_tokens * _CHARACTERS_PER_WORD).to_pylist():
            words = tokenize(unicodedata.normalize("NFKC", head).lower().replace("\u2019", "'"))
            yield [word for word in words[: self.max_tokens] if len(word) <= _LONGEST_WORD]


class Lexicon:
    """From texts to rows of a table of word vectors. One more row, the last, stands for a text with no known word."""

    def __init__(self, words: Sequence[str], stop_words: Sequence[str], settings: IigatSettings) -> None:
        self._split = NltkSplitter.of(settings)
        self._blank = len(words)
        self._rows = {word: row for row, word in enumerate(words)} | dict.fromkeys(stop_words, -1)
        self._stems = settings.extra_words > 0

    @staticmethod
    def write(file: Location, words: Sequence[str], stop_words: Sequence[str]) -> None:
        file.write_bytes(json.dumps({"words": words, "stop_words": stop_words}).encode())

    @classmethod
    def read(cls, file: Location, settings: IigatSettings) -> Lexicon:
        return cls(**file.read_json(), settings=settings)

    def ids(self, texts: pa.Array) -> pa.Array:
        """For each text, its words' rows in reading order. Stop words and words without a row are left out."""
        rows = self._rows
        found = (
            [rows[word] if word in rows else self._stem(word) for word in text] for text in self._split.lists(texts)
        )
        return pa.array(
            [[row for row in text if row >= 0] or [self._blank] for text in found], pa.large_list(pa.int32())
        )

    def _stem(self, word: str) -> int:
        """The row of the longest word that an unknown one starts with, or -1."""
        if self._stems and word.isalpha():
            for length in range(len(word) - 1, _SHORTEST_STEM - 1, -1):
                if (row := self._rows.get(word[:length], -1)) >= 0:
                    return row
        return -1


@cache
def _tokenizer(name: str) -> Callable[[str], list[str]]:
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer, RegexpTokenizer

    if name == "regexp":
        pattern = RegexpTokenizer(_WORD)
        return lambda text: pattern.tokenize(text.replace("n't", " n't"))
    sentences, words = PunktSentenceTokenizer(), NLTKWordTokenizer()  # `word_tokenize`, but with Punkt untrained.
    return lambda text: [word for sentence in sentences.tokenize(text) for word in words.tokenize(sentence)]
