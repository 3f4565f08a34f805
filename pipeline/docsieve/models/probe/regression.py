"""Logistic regression on centred vectors, from hard or soft labels.

It minimises  sum_i w_i cross_entropy(t_i, x_i W + b) + (penalty / 2) (|W|^2 + |b|^2), where the cross-entropy is over
a softmax or, with several labels per text, over a sigmoid for each class.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

_ITERATIONS = 20


@dataclass(frozen=True)
class Probe:
    """A linear layer on an encoder's vectors."""

    weights: np.ndarray
    """[width, classes]."""
    bias: np.ndarray

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.weights + self.bias


@dataclass(frozen=True)
class Centring:
    """Takes away what all of a corpus's vectors share, so that one penalty suits every encoder and corpus.

    Any two of e5's vectors have a cosine above 0.7, and MiniLM's are often orthogonal.
    """

    mean: np.ndarray
    spread: float
    """The root mean square distance from the mean."""

    @classmethod
    def of(cls, vectors: np.ndarray) -> Centring:
        return cls(vectors.mean(axis=0), max(float(np.sqrt(vectors.var(axis=0).sum())), 1e-3))

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) / self.spread

    def fold_into(self, layer: np.ndarray) -> Probe:
        """The probe for raw vectors that gives the logits of this `layer` on centred ones."""
        weights = layer[:-1] / self.spread
        return Probe(weights, layer[-1] - self.mean @ weights)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))


def layer_logits(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return inputs @ layer[:-1] + layer[-1]


def fit_layer(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, several: bool, start: np.ndarray | None = None
) -> np.ndarray:
    """[width + 1, classes], whose last row is the bias. `targets` are probabilities, and `weights` are the rows'."""
    classes = targets.shape[1]
    shape, weights = (inputs.shape[1] + 1, classes), weights.astype(np.float32)[:, None]
    # The more classes there are, the larger the logits have to be for one of them to stand out.
    penalty = 8 / (min(classes, 400) + 4)
    weighted_targets = weights * targets
    # Sigmoids start from, and are drawn towards, each label's frequency, since most labels are rare.
    prior = np.zeros(shape, np.float32)
    if several:
        positives = weighted_targets.sum(axis=0)
        prior[-1] = np.log((positives + 0.5) / (weights.sum() - positives + 0.5))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        offset = flat.reshape(shape).astype(np.float32)
        logits = layer_logits(prior + offset, inputs)
        normalisers, probabilities = _sigmoids(logits) if several else _softmax(logits)
        value = (weights * normalisers).sum(dtype=np.float64) - (weighted_targets * logits).sum(dtype=np.float64)
        errors = weights * probabilities - weighted_targets
        gradient = np.vstack([inputs.T @ errors, errors.sum(axis=0)])
        return value + penalty / 2 * (flat @ flat), gradient.ravel() + penalty * flat

    first = np.zeros(shape) if start is None else start - prior
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS, "maxcor": 5})
    return prior + found.x.reshape(shape).astype(np.float32)


def _softmax(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log normaliser, and the probabilities, for the price of one exponential."""
    tops = logits.max(axis=1, keepdims=True)
    powers = np.exp(logits - tops)
    sums = powers.sum(axis=1, keepdims=True)
    return tops + np.log(sums), powers / sums


def _sigmoids(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same, summed over each row's classes."""
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return softplus.sum(axis=1, keepdims=True), np.exp(logits - softplus)
