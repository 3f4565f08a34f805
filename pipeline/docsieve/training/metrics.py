"""Scores from counts of (true label, predicted label)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from docsieve.corpus.shards import class_numbers
from docsieve.graphs.statistics import GraphStatistics
from docsieve.progress import log

Confusion = Counter[tuple[str, str]]


@dataclass(frozen=True)
class ClassScore:
    label: str
    support: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Metrics:
    texts: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    """Wilson's 95% interval."""
    macro_f1: float
    """Over the classes that occur in the truth or the predictions."""
    unseen_labels: list[str]
    """True labels that the model lacks. Their texts count as errors."""
    classes: list[ClassScore]
    confusion: list[tuple[str, str, int]]
    """True label, predicted label and count, for the counts above zero."""

    @classmethod
    def of(cls, confusion: Confusion, labels: Sequence[str]) -> "Metrics":
        true, predicted = Counter[str](), Counter[str]()
        for (truth, answer), count in confusion.items():
            true[truth] += count
            predicted[answer] += count
        classes = []
        for label in sorted(true | predicted):
            right = confusion[label, label]
            f1 = 2 * right / (true[label] + predicted[label])
            classes.append(
                ClassScore(label, true[label], right / (predicted[label] or 1), right / (true[label] or 1), f1)
            )
        texts = true.total()
        accuracy = sum(confusion[label, label] for label in true) / texts
        macro_f1 = sum(score.f1 for score in classes) / len(classes)
        cells = sorted((*pair, count) for pair, count in confusion.items())
        return cls(texts, accuracy, _wilson(accuracy, texts), macro_f1, sorted(set(true) - set(labels)), classes, cells)


@dataclass(frozen=True)
class TextEdgeScores:
    """PaSIG's Table 8."""

    threshold: float | None
    """The cosine that best tells which pairs of validation texts share a label. None if there are no such pairs."""
    accuracy: float | None
    """On those pairs, half of which share a label."""
    hit_rates: dict[str, float | None]
    """For each split, the share of the edges into its texts that come from a text with the same label."""


@dataclass(frozen=True)
class TrainingResult:
    """A model's `metrics.json`."""

    model_id: str
    rows: dict[str, int]
    left_out: dict[str, int]
    validation: Metrics | None
    """Optimistic, since validation chose the epoch and the mix."""
    test: Metrics | None
    accuracy_alone: dict[str, dict[str, float]]
    """For each split, of the `network` and of the `words` before they are mixed."""
    histories: dict[str, Any]
    seconds: float
    graph: GraphStatistics | None = None
    text_edges: TextEdgeScores | None = None


def count_confusion(truth: Sequence[str], predicted: Iterable[str], labels: Sequence[str]) -> Confusion:
    """True labels are matched with the model's whatever their case and outer spaces."""
    numbers = class_numbers(truth, labels)
    names = (labels[number] if number >= 0 else given.strip() for given, number in zip(truth, numbers, strict=True))
    return Counter(zip(names, predicted, strict=True))


def warn_of_unseen_labels(metrics: Metrics) -> None:
    if metrics.unseen_labels:
        log.warning("Labels that training lacks count as errors: %s", ", ".join(map(repr, metrics.unseen_labels[:20])))


def _wilson(share: float, count: int, z: float = 1.96) -> tuple[float, float]:
    centre = (share + z * z / (2 * count)) / (1 + z * z / count)
    radius = z * (share * (1 - share) / count + z * z / (4 * count * count)) ** 0.5 / (1 + z * z / count)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)
