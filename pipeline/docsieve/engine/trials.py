"""What an engine needs to know of a sweep to run its trials. `sweeps/` has the trials and the search themselves."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal, Protocol

Watch = Callable[[int, float], None]
"""Takes the epochs done and the lowest validation Brier score so far. To stop the trial, it raises."""


class Stoppable(Protocol):
    """A trial, as early stopping sees it."""

    @property
    def may_stop(self) -> bool: ...

    @property
    def group(self) -> Hashable:
        """A trial is compared only with those of its group."""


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


class TrialQueue[Trial](Protocol):
    """Hands out trials one at a time, and takes their results in any order."""

    @property
    def progress(self) -> tuple[int, int]: ...

    def is_finished(self) -> bool: ...

    def take(self) -> Trial | None: ...

    def record(self, trial: Trial, result: Result) -> None: ...


type RunTrial[Trial] = Callable[[Trial, Watch], Result]
