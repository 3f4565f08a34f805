"""What the stages of one training run share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus
from docsieve.engine.local import Engine, gather
from docsieve.evaluation.training_result import TextEdgeScores
from docsieve.models.pasig.statistics import GraphStatistics
from docsieve.progress import Report, progress
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.text.words import Splitter, split_words


@dataclass(frozen=True)
class Run:
    engine: Engine
    cache: Cache
    settings: Settings
    corpus: Corpus

    def map[Item, Result](self, title: str, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        with progress(title) as report:
            return gather(self.engine.map(function, items), len(items), report)

    def map_with[Item, Result](
        self, title: str, setup: Callable[[], Callable[[Item], Result]], items: Sequence[Item]
    ) -> list[Result]:
        with progress(title) as report:
            return gather(self.engine.map_with(setup, items), len(items), report)

    def train(self, title: str, loop: Callable[[Report], None]) -> None:
        with progress(title) as report:
            self.engine.train(loop, report)


@dataclass(frozen=True)
class Exits:
    """What an encoder, run as the cascade would run it, made of some validation texts."""

    whole: list[np.ndarray]
    """The logits of the network, and of the encoder's last head."""
    heads: dict[tuple[int, int], np.ndarray]
    """By tokens and layers."""
    tokens: np.ndarray
    depth: int
    ranges: Location | None
    """The file that int8 needs, if it was used."""


@dataclass(frozen=True)
class Fitted:
    """A trained network, still in the cache."""

    files: dict[str, Location]
    """The files and folders that its scorer needs, by their names in the saved model."""
    logits: Callable[[str], np.ndarray]
    """For `validation` or `test`, which must have rows."""
    histories: dict[str, Location]
    """The `history.json` of each thing that was trained, by title."""
    split: Splitter = split_words
    """Into the words of its vocabulary."""
    encoder_logits: Callable[[str], np.ndarray] | None = None
    """Those of a linear head on its encoder."""
    read_exits: Callable[[np.ndarray, bool], Exits] | None = None
    """For those validation rows, and in int8 if asked and able."""
    vectors: Callable[[str], Iterable[np.ndarray]] | None = None
    """Its document vectors for `validation` or `test`: [rows, width] in the split's order, in pieces of any size."""
    graph: Callable[[], GraphStatistics] | None = None
    text_edges: Callable[[], TextEdgeScores] | None = None
    """This one reads the test split's labels."""
