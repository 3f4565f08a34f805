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
    fallback: Fallback | None = None

    def __call__(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        first, *others = (weight * logits[name] for name, weight in self.weights.items())
        mixed = sum(others, first)
        mixed = bend(mixed - mixed.max(axis=1, keepdims=True) if self.bias is None else mixed + self.bias, self.power)
        return Fallback.blend(self.fallback.shares, mixed, self.fallback.mix(logits)) if self.fallback else mixed


@dataclass(frozen=True)
class Fallback:
    """Some classes take their odds against the best of the other classes from another mix."""

    shares: dict[int, float]
    """By class: how much of its log odds comes from `mix`."""
    mix: Mix

    @staticmethod
    def blend(shares: Mapping[int, float], logits: np.ndarray, others: np.ndarray) -> np.ndarray:
        weights = np.zeros(logits.shape[1], logits.dtype)
        weights[list(shares)] = list(shares.values())
        kept, taken = (own - own[:, weights == 0].max(axis=1, keepdims=True) for own in (logits, others))
        return (1 - weights) * kept + weights * taken


def bend(gaps: np.ndarray, power: float) -> np.ndarray:
    """Shrinks large logits more than small ones, and changes no label.

    With a temperature alone, the few surprises among sure texts make the model too modest about all the others.
    """
    return np.sign(gaps) * ((1 + np.abs(gaps)) ** power - 1) / power
