"""A trial is one point of a sweep, trained on one data set with one seed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus
from docsieve.store.digests import digest

Watch = Callable[[int, float], None]
"""Takes the epochs done and the lowest validation Brier score so far. To stop the trial, it raises."""


@dataclass(frozen=True)
class Trial:
    """All that a worker needs. Every file that it names is in the cache."""

    data: str
    corpus: Corpus
    settings: Settings
    tested: bool
    may_stop: bool = False

    @property
    def key(self) -> str:
        splits = ("train", "validation", "test") if self.tested else ("train", "validation")
        return digest([self.corpus.key(*splits), self.settings])


@dataclass(frozen=True)
class Result:
    status: Literal["finished", "stopped", "failed"]
    validation: dict[str, float] = field(default_factory=dict)
    """`accuracy`, `macro_f1` and `network_accuracy`, which is before the mix with the word evidence."""
    test: dict[str, float] = field(default_factory=dict)
    """The same, in a study."""
    brier: float | None = None
    """The network's on validation, at its best epoch."""
    epochs: int | None = None
    seconds: float | None = None
    training_seconds: float | None = None
    """The part of `seconds` that went on the network's epochs."""
    node: str | None = None
    error: str | None = None


RunTrial = Callable[[Trial, Watch], Result]
