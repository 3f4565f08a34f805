"""The weighted sum of several sources' logits, which also calibrates them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Mix:
    weights: dict[str, float]
    """By the source's name."""
    bias: float | None = None
    """None with one label per text."""
    power: float = 1
    """For `bend`."""

    def __call__(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        mixed = np.sum([np.float64(weight) * logits[name] for name, weight in self.weights.items()], axis=0)
        return bend(mixed - mixed.max(axis=1, keepdims=True) if self.bias is None else mixed + self.bias, self.power)


def bend(gaps: np.ndarray, power: float) -> np.ndarray:
    """Shrinks large logits more than small ones, and changes no label.

    With a temperature alone, the few surprises among sure texts make the model too modest about all the others.
    """
    return np.sign(gaps) * ((1 + np.abs(gaps)) ** power - 1) / power
