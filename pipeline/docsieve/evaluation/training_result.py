"""What `metrics.json` holds."""

from dataclasses import dataclass
from typing import Any

from docsieve.cascade.selection import FamilyChoice
from docsieve.encoder.choice import ChoiceRecord
from docsieve.evaluation.metrics import Metrics
from docsieve.models.pasig.statistics import GraphStatistics, TextEdgeScores
from docsieve.models.probe.record import PoolRecord


@dataclass(frozen=True)
class Part:
    """One way of answering, on the test split or, without one, on validation."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    micro_f1: float
    macro_f1: float
    calibration_error: float | None
    core_hours_per_million: float | None
    """Of documents, measured on a sample. On a GPU, hours of it."""

    @classmethod
    def of(cls, metrics: Metrics, cost: float | None) -> Part:
        error = metrics.calibration.error if metrics.calibration else None
        return cls(metrics.accuracy, metrics.accuracy_interval, metrics.micro_f1, metrics.macro_f1, error, cost)


@dataclass(frozen=True)
class TrainingResult:
    model_id: str
    several_labels: bool
    rows: dict[str, int]
    left_out: dict[str, int]
    validation: Metrics | None
    """Of the whole model, with a cross-fitted mix. A little optimistic, since validation chose the epochs."""
    test: Metrics | None
    """Of the saved model, as `classify` runs it by default."""
    accuracy_alone: dict[str, dict[str, float]]
    """For each split, of the `network`, the `words` and the `encoder`."""
    parts: dict[str, Part]
    """Those, the whole model (`exact`), and the `default` with its shortcuts."""
    histories: dict[str, Any]
    seconds: float
    cross_validated: bool = False
    """Whether `validation` is of all the labelled rows, each scored by a model of the other folds."""
    family: FamilyChoice | None = None
    encoder: ChoiceRecord | None = None
    unlabelled: PoolRecord | None = None
    graph: GraphStatistics | None = None
    text_edges: TextEdgeScores | None = None
