"""From logits to labels: the most probable one, or each one whose probability passes a threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from docsieve.corpus.arrays import integers, strings


def softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy's would add a tenth of a second to every start."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Decision:
    threshold: float | None = None
    """None when a text has one label."""
    at_least_one: bool = True
    """Give the most probable label even below the threshold, because every training text had one."""

    @property
    def several(self) -> bool:
        return self.threshold is not None

    @property
    def _least_logit(self) -> float:
        return math.inf if self.threshold is None else math.log(self.threshold / (1 - self.threshold))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits)) if self.several else softmax(logits)

    def choose(self, logits: np.ndarray) -> np.ndarray:
        """[texts, classes] booleans."""
        chosen = logits >= self._least_logit
        chosen[np.arange(len(logits)), logits.argmax(axis=1)] |= self.at_least_one
        return chosen

    def right(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Whether each text's whole answer is."""
        return (self.choose(logits) == labels).all(axis=1) if labels.ndim == 2 else logits.argmax(axis=1) == labels

    def certainty(self, logits: np.ndarray) -> np.ndarray:
        """The probability that a text's whole answer is right."""
        probabilities = self.probabilities(logits)
        if not self.several:
            return probabilities.max(axis=1)
        return np.where(self.choose(logits), probabilities, 1 - probabilities).prod(axis=1)

    def margin(self, logits: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """How far the logits are from overturning the `chosen` labels. Negative where they already do."""
        lowest, rival = np.where(chosen, logits, np.inf).min(axis=1), np.where(chosen, -np.inf, logits).max(axis=1)
        if not self.several:
            return lowest - rival
        return np.minimum(lowest - self._least_logit, self._least_logit - rival)

    def top(self, logits: np.ndarray, labels: Sequence[str], count: int) -> dict[str, pa.Array]:
        """`top_labels` and `top_confidences`: the `count` most probable labels of each text, in that order."""
        best = np.argsort(-logits, axis=1, kind="stable")[:, :count]
        confidences = np.take_along_axis(self.probabilities(logits), best, axis=1).astype(np.float32)
        starts = np.arange(len(logits) + 1) * best.shape[1]
        return {
            "top_labels": _lists(starts, _names(labels, best.ravel())),
            "top_confidences": _lists(starts, floats(confidences.ravel())),
        }

    def answers(self, logits: np.ndarray, labels: Sequence[str]) -> pa.Table:
        return pa.table(self.columns(logits, labels))

    def columns(self, logits: np.ndarray, labels: Sequence[str]) -> dict[str, pa.Array]:
        """`label`, `confidence` and `certainty`. Several labels come as lists, the most probable first."""
        probabilities = self.probabilities(logits).astype(np.float32, copy=False)
        if not self.several:
            best = logits.argmax(axis=1)
            confidences = floats(probabilities[np.arange(len(best)), best])
            return {"label": _names(labels, best), "confidence": confidences, "certainty": confidences}
        rows, classes = np.nonzero(self.choose(logits))
        classes = classes[np.lexsort((-probabilities[rows, classes], rows))]
        starts = np.searchsorted(rows, np.arange(len(logits) + 1))
        return {
            "label": _lists(starts, _names(labels, classes)),
            "confidence": _lists(starts, floats(probabilities[rows, classes])),
            "certainty": floats(self.certainty(logits)),
        }


def floats(values: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(
        pa.float32(), len(values), [None, pa.py_buffer(np.ascontiguousarray(values, np.float32))]
    )


def _names(labels: Sequence[str], classes: np.ndarray) -> pa.Array:
    return _as_arrow(tuple(labels)).take(integers(classes))


@lru_cache(maxsize=4)
def _as_arrow(labels: tuple[str, ...]) -> pa.Array:
    return strings(labels).cast(pa.string())


def _lists(starts: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(integers(starts).cast(pa.int32()), values)
