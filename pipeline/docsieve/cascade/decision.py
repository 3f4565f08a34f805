"""From logits to labels: the most probable one, or each one whose probability passes a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit, softmax


@dataclass(frozen=True)
class Decision:
    threshold: float | None = None
    """None when a text has one label."""
    at_least_one: bool = True
    """Give the most probable label even below the threshold, because every training text had one."""

    @property
    def several(self) -> bool:
        return self.threshold is not None

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits) if self.several else softmax(logits, axis=1)

    def choose(self, logits: np.ndarray) -> np.ndarray:
        """[texts, classes] booleans."""
        chosen = logits >= (logit(self.threshold) if self.several else np.inf)
        chosen[np.arange(len(logits)), logits.argmax(axis=1)] |= self.at_least_one
        return chosen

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
        return np.minimum(lowest - logit(self.threshold), logit(self.threshold) - rival)

    def top(self, logits: np.ndarray, labels: Sequence[str], count: int) -> dict[str, pa.Array]:
        """`top_labels` and `top_confidences`: the `count` most probable labels of each text, in that order."""
        best = np.argsort(-logits, axis=1, kind="stable")[:, :count]
        confidences = np.take_along_axis(self.probabilities(logits), best, axis=1).astype(np.float32)
        columns = {
            "top_labels": pa.array(labels, pa.string()).take(best.ravel()),
            "top_confidences": confidences.ravel(),
        }
        starts = np.arange(len(logits) + 1, dtype=np.int32) * best.shape[1]
        return {name: pa.ListArray.from_arrays(starts, values) for name, values in columns.items()}

    def answers(self, logits: np.ndarray, labels: Sequence[str]) -> pa.Table:
        return pa.table(self.columns(logits, labels))

    def columns(self, logits: np.ndarray, labels: Sequence[str]) -> dict[str, pa.Array]:
        """`label`, `confidence` and `certainty`. Several labels come as lists, the most probable first."""
        rows, classes = np.nonzero(self.choose(logits))
        confidences = self.probabilities(logits)[rows, classes].astype(np.float32)
        order = np.lexsort((-confidences, rows))
        columns = [pa.array(labels, pa.string()).take(classes[order]), pa.array(confidences[order])]
        if self.several:
            starts = np.searchsorted(rows, np.arange(len(logits) + 1)).astype(np.int32)
            columns = [pa.ListArray.from_arrays(starts, column) for column in columns]
        return {"label": columns[0], "confidence": columns[1], "certainty": pa.array(self.certainty(logits))}
