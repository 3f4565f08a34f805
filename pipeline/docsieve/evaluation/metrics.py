"""Scores of a table of answers against the true labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from docsieve.corpus.labels import label_key
from docsieve.progress import log

_CONFIDENCE_BINS = 15
_COVERAGES = 50


@dataclass(frozen=True)
class ClassScore:
    label: str
    support: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Calibration:
    error: float
    """The expected calibration error of the given labels' confidences, in 15 bins of equal width."""
    bins: list[tuple[float, float, int]]
    """For each bin that has labels: their mean confidence, the share of them that is right, and their number."""
    coverage: list[tuple[float, float]]
    """A share of the texts, taken from the most certain, and the share of those that is wholly right."""


@dataclass(frozen=True)
class Metrics:
    texts: int
    accuracy: float
    """With several labels per text, the share of texts that get exactly theirs."""
    accuracy_interval: tuple[float, float]
    """Wilson's 95% interval."""
    micro_f1: float
    macro_f1: float
    """Over the classes that occur in the truth or the predictions."""
    unseen_labels: list[str]
    """True labels that the model lacks. Their texts count as errors."""
    classes: list[ClassScore]
    confusion: list[tuple[str, str, int]]
    """True label, predicted label and count, for the counts above zero. A missed label pairs with each wrong one."""
    calibration: Calibration | None


class ScoredPredictions:
    """Answers beside the truth. Labels match whatever their case and outer spaces."""

    def __init__(self, truth: Sequence[Sequence[str]], answers: pa.Table, labels: Sequence[str]) -> None:
        """`answers` has `label` and, from a model, `confidence` and `certainty`."""
        self._answers, self._known = answers, len(labels)
        given = label_lists(answers["label"])
        names = {label_key(label): label for label in labels}
        spellings = dict.fromkeys(label for own in (*truth, *given) for label in own)
        for label in spellings:
            names.setdefault(label_key(label), label.strip())
        self._names, places = list(names.values()), {key: number for number, key in enumerate(names)}
        numbers = {label: places[label_key(label)] for label in spellings}

        def matrix(lists: Sequence[Sequence[str]]) -> csr_array:
            columns = np.array([numbers[label] for own in lists for label in own], np.int64)
            starts = np.cumsum([0, *map(len, lists)])
            return csr_array((np.ones(len(columns), np.int64), columns, starts), (len(lists), len(names)))

        self._true, self._given = matrix(truth), matrix(given)
        rows = np.repeat(np.arange(len(given)), np.diff(self._given.indptr))
        self._label_right = self._true[rows, self._given.indices] > 0 if len(rows) else np.empty(0, bool)
        self._hits = self._true.multiply(self._given)
        self.right: np.ndarray = 2 * self._hits.sum(axis=1) == self._true.sum(axis=1) + self._given.sum(axis=1)

    def metrics(self) -> Metrics:
        names, texts = self._names, len(self.right)
        hits, true, given = (matrix.sum(axis=0) for matrix in (self._hits, self._true, self._given))
        classes = [
            ClassScore(name, support, right / (answered or 1), right / (support or 1), 2 * right / (support + answered))
            for name, right, support, answered in sorted(
                zip(names, *np.stack([hits, true, given]).tolist(), strict=True)
            )
            if support + answered
        ]
        wrong = ((self._true - self._hits).T @ (self._given - self._hits)).todok()
        cells = [(names[row], names[column], int(count)) for (row, column), count in wrong.items() if count]
        cells += [(name, name, int(count)) for name, count in zip(names, hits, strict=True) if count]
        accuracy = float(self.right.mean())
        return Metrics(
            texts,
            accuracy,
            wilson(accuracy, texts),
            micro_f1=float(2 * hits.sum() / max(true.sum() + given.sum(), 1)),
            macro_f1=sum(score.f1 for score in classes) / max(len(classes), 1),
            unseen_labels=sorted(names[number] for number in np.flatnonzero(true) if number >= self._known),
            classes=classes,
            confusion=sorted(cells),
            calibration=self._calibration() if "certainty" in self._answers.column_names else None,
        )

    def _calibration(self) -> Calibration:
        column = self._answers["confidence"].combine_chunks()
        confidences = (column.flatten() if pa.types.is_list(column.type) else column).to_numpy()
        places = np.minimum((confidences * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
        bins = [
            (float(confidences[own].mean()), float(self._label_right[own].mean()), int(own.sum()))
            for own in (places == place for place in np.unique(places))
        ]
        error = sum(abs(said - seen) * count for said, seen, count in bins) / max(len(confidences), 1)
        right = self.right[np.argsort(-self._answers["certainty"].to_numpy(), kind="stable")].cumsum()
        counts = np.unique(np.ceil(np.arange(1, _COVERAGES + 1) * len(right) / _COVERAGES)).astype(int).tolist()
        return Calibration(error, bins, [(count / len(right), float(right[count - 1] / count)) for count in counts])


def label_lists(column: pa.ChunkedArray) -> list[list[str]]:
    """Each row's labels, whether the column holds one or a list."""
    return [own if isinstance(own, list) else [own] for own in column.to_pylist()]


def warn_of_unseen_labels(metrics: Metrics) -> None:
    if metrics.unseen_labels:
        log.warning("Labels that training lacks count as errors: %s", ", ".join(map(repr, metrics.unseen_labels[:20])))


def wilson(share: float, count: int, z: float = 1.96) -> tuple[float, float]:
    centre = (share + z * z / (2 * count)) / (1 + z * z / count)
    radius = z * (share * (1 - share) / count + z * z / (4 * count * count)) ** 0.5 / (1 + z * z / count)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)
