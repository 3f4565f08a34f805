"""From logits to labels: the most probable one, or each one whose probability passes a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit, softmax


def mix(fusion: Sequence[float], logits: Sequence[np.ndarray]) -> np.ndarray:
    """A weight for each source of logits and then, with several labels per text, a bias."""
    weights, bias = fusion[: len(logits)], sum(fusion[len(logits) :])
    return np.tensordot(weights, np.stack(logits), axes=1) + bias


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

    def lead(self, logits: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """How far the logits are from overturning the `chosen` labels. Negative where they already do."""
        lowest, rival = np.where(chosen, logits, np.inf).min(axis=1), np.where(chosen, -np.inf, logits).max(axis=1)
        if not self.several:
            return lowest - rival
        return np.minimum(lowest - logit(self.threshold), logit(self.threshold) - rival)

    def answers(self, logits: np.ndarray, labels: Sequence[str]) -> pa.Table:
        """`label`, `confidence` and `certainty`. Several labels come as lists, the most probable first."""
        rows, classes = np.nonzero(self.choose(logits))
        confidences = self.probabilities(logits)[rows, classes].astype(np.float32)
        order = np.lexsort((-confidences, rows))
        columns = [pa.array(labels, pa.string()).take(classes[order]), pa.array(confidences[order])]
        if self.several:
            starts = np.searchsorted(rows, np.arange(len(logits) + 1)).astype(np.int32)
            columns = [pa.ListArray.from_arrays(starts, column) for column in columns]
        return pa.table([*columns, self.certainty(logits)], ["label", "confidence", "certainty"])
