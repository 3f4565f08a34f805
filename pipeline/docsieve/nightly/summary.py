"""What `summary.json` holds."""

from dataclasses import dataclass

from docsieve.nightly.drift import Drift
from docsieve.nightly.results import FORMAT
from docsieve.nightly.worker import Failure


@dataclass(frozen=True)
class Judged:
    """The rows behind the exit status and the drift alert: this run's, and any that a killed or failed run left."""

    rows: int
    labels: dict[str, int]
    confidence: dict[str, int]
    """How many predictions fall in each tenth, such as `0.9-1.0`."""
    reasons: dict[str, int]
    foreign_share: float | None = None
    """Of the predictions, those whose text looks like none of the classes. None when the model cannot tell."""


@dataclass(frozen=True)
class Summary:
    run: str
    model: str
    engine: str | None
    """None when there was nothing to do."""
    exit_status: int
    problems: list[str]
    rows_in: int
    predicted: int
    abstained: int
    """Of those predicted."""
    rejected: int
    files_done: int
    files_skipped: int
    files_failed: int
    seconds: float
    documents_per_second: float
    failures: list[Failure]
    judged: Judged
    drift: Drift
    files_moved: int = 0
    files_retired: int = 0
    rows_retired: int = 0
    format: int = FORMAT
