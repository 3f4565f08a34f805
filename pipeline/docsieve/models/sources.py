"""Sources of logits, and the batch of texts that they share. Calibration and `classify` run the same ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from docsieve.config.base import Section
from docsieve.corpus.arrays import integers
from docsieve.encoder.heads import Heads
from docsieve.encoder.runtimes import Reader, Runtime, load_encoder
from docsieve.encoder.tokens import Pooling, Tokenizer, TokenLists
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location
from docsieve.text.words import WordRules, Words, split_words

type Files = Mapping[str, Location]
"""A model's files and folders, by their names in the saved model. During training they lie about the cache."""

ENCODER_FOLDER, HEADS_FILE, RANGES_FILE = "encoder", "heads.safetensors", "ranges.safetensors"
NGRAMS_FOLDER, VOCABULARY_FILE = "ngrams", "vocabulary.parquet"
STUDENT_TOKENS = 128


class EncoderUse(Section):
    max_tokens: int
    pooling: Pooling


class Description(Section):
    """All that the sources need to know besides their files. It is stored, so no setting's name is in it."""

    family: str
    network: dict[str, Any] | None
    """The family's own description of its network. None if it has none."""
    encoder: EncoderUse | None
    known_words: str
    """The file of the vocabulary that says which of a text's words are unknown."""
    words_are_tokens: bool = False
    """The network's vocabulary is of the encoder's tokens."""
    word_rules: WordRules = WordRules()
    strips_markup: bool = True


class Cost(NamedTuple):
    """How much of the encoder a source runs: that many first tokens, through that many layers. None is all."""

    tokens: int | None = None
    layers: int | None = None


class Source(Protocol):
    @property
    def cost(self) -> Cost: ...

    def logits(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """[rows, classes], for ascending rows."""


class Network(Source, Protocol):
    threaded: bool
    """Whether one call uses all the hardware. If not, several threads should call it."""

    def embed(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """A vector for each text, for the report's plot."""


@dataclass(frozen=True)
class SavedEncoder:
    """Its tokenizer and its runtime each load when they are first asked for."""

    files: Files
    use: EncoderUse
    int8: bool = False
    on_cpu: bool = False

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.files[ENCODER_FOLDER], self.use.max_tokens)

    @cached_property
    def runtime(self) -> Runtime:
        ranges = read_arrays(self.files[RANGES_FILE]) if self.int8 else None
        return load_encoder(self.files[ENCODER_FOLDER], ranges, on_cpu=self.on_cpu)


class Batch:
    """Some texts, and what several sources need of them. Each call must be for some of the rows of the one before."""

    def __init__(
        self, texts: pa.Array, description: Description, encoder: SavedEncoder | None, known: np.ndarray | None = None
    ) -> None:
        """`known` are the whole encoder's vectors for these texts, where training has them in the cache."""
        self.texts, self.rows = texts, np.arange(len(texts))
        self._description, self._encoder = description, encoder
        self._opened: tuple[np.ndarray, TokenLists, Reader] | None = None
        self._latest = None if known is None else (Cost(), self.rows, known)

    def take(self, rows: np.ndarray) -> pa.Array:
        return self.texts.take(integers(rows))

    @cached_property
    def words(self) -> Words:
        return split_words(self.texts, self._description.word_rules)

    @cached_property
    def network_words(self) -> Words:
        if self._description.words_are_tokens and self._encoder:
            return Words.of(self._encoder.tokenizer.split(self.texts))
        return self.words

    def vectors(self, rows: np.ndarray, cost: Cost) -> np.ndarray:
        if self._latest and self._latest[0] == cost and np.isin(rows, self._latest[1]).all():
            return self._latest[2][np.searchsorted(self._latest[1], rows)]
        assert self._encoder
        opened, _, read = self._open(rows)
        vectors = read(np.searchsorted(opened, rows), cost.tokens, cost.layers or self._encoder.runtime.depth)
        self._latest = cost, rows, vectors
        return vectors

    def token_counts(self) -> np.ndarray:
        """How many tokens the whole encoder reads of each text. Ask before any `vectors`."""
        return self._open(self.rows)[1].lengths

    def _open(self, rows: np.ndarray) -> tuple[np.ndarray, TokenLists, Reader]:
        """Only now, so that a text which stops at the n-grams is never tokenised."""
        assert self._encoder
        if not self._opened:
            tokens = TokenLists.of(self._encoder.tokenizer.ids(self.take(rows)))
            self._opened = rows, tokens, self._encoder.runtime.reader(tokens, self._encoder.use.pooling)
        return self._opened


@dataclass(frozen=True)
class HeadSource:
    """A linear head on the encoder: on all of it, or on an early layer or a text's first tokens."""

    heads: Heads
    cost: Cost

    def logits(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        return self.heads.logits(self.cost.layers or self.heads.depth, batch.vectors(rows, self.cost))


class OwnEncoderSource:
    """A head on a small encoder that no other source shares, in int8."""

    def __init__(self, files: Files, description: Description, folder: str) -> None:
        assert description.encoder
        own = {name: files[f"{folder}/{name}"] for name in (ENCODER_FOLDER, HEADS_FILE, RANGES_FILE)}
        use = description.encoder.model_copy(update={"max_tokens": min(description.encoder.max_tokens, STUDENT_TOKENS)})
        self._description, self._encoder = description, SavedEncoder(own, use, int8=True)
        self._heads = Heads.read(own[HEADS_FILE])
        self.cost = Cost(self._encoder.tokenizer.max_tokens, self._encoder.runtime.depth)

    def logits(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        own = Batch(batch.take(rows), self._description, self._encoder)
        return self._heads.logits(self._heads.depth, own.vectors(own.rows, Cost()))
