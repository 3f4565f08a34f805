"""The weights that mix a network's logits with the word evidence, and so also calibrate them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from docsieve.classifier.decision import Decision, mix

_PRIOR_STRENGTH = 0.5  # The prior matters only with a few dozen texts.
_FOLDS = 5
_MOST_LOGITS = 1_000_000  # Far more than two or three weights need.


@dataclass(frozen=True)
class Fused:
    fusion: tuple[float, ...]
    held_out: np.ndarray
    """Each validation text's mixed logits, by weights that were fitted without it."""

    @classmethod
    def fit(cls, sources: Mapping[str, np.ndarray], labels: np.ndarray) -> "Fused":
        """Cross-fitted, because the same few texts then choose the thresholds and give the reported scores."""
        logits, folds = list(sources.values()), np.arange(len(labels)) % _FOLDS
        held_out = np.empty(logits[0].shape)
        for fold in np.unique(folds):
            others = {name: found[folds != fold] for name, found in sources.items()}
            fusion = fit_fusion(others, labels[folds != fold])
            held_out[folds == fold] = mix(fusion, [found[folds == fold] for found in logits])
        return cls(fit_fusion(sources, labels), held_out)


def fit_fusion(sources: Mapping[str, np.ndarray], labels: np.ndarray) -> tuple[float, ...]:
    """Positive weights that minimise the validation log loss of the mix, in the form that `mix` takes."""
    several = labels.ndim == 2
    prior = [2.0 if name == "words" else 1 / len(sources) for name in sources] + [0.0] * several
    rows = np.arange(len(labels)) if several else np.flatnonzero(labels >= 0)
    if not len(rows):
        return tuple(prior)
    logits = list(sources.values())
    classes = logits[0].shape[1]
    rows = np.random.default_rng(0).permutation(rows)[: max(_MOST_LOGITS // classes, 1000)]
    columns = [found[rows] for found in logits] + [np.ones((len(rows), classes))] * several
    stacked = np.stack(columns, axis=-1).astype(np.float64)  # [texts, classes, sources]
    # As in Platt scaling: a validation set without a mistake does not prove that the model makes none.
    doubt = 1 / (len(rows) + 2)
    truth = labels[rows] if several else labels[rows, None] == np.arange(classes)
    targets = np.where(truth, 1 - doubt, doubt / (classes - 1))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed, offset = stacked @ weights, weights - prior
        if several:
            value, probabilities = (np.logaddexp(0, mixed) - targets * mixed).sum(), expit(mixed)
        else:
            logs = log_softmax(mixed, axis=1)
            value, probabilities = -(targets * logs).sum(), np.exp(logs)
        gradient = np.tensordot(probabilities - targets, stacked, axes=2)
        return value + _PRIOR_STRENGTH * (offset**2).sum() / 2, gradient + _PRIOR_STRENGTH * offset

    bounds = [(1e-3, None)] * len(logits) + [(None, None)] * several
    return tuple(minimize(loss, prior, jac=True, bounds=bounds).x.round(4).tolist())


def fit_decision(logits: np.ndarray, labels: np.ndarray, at_least_one: bool) -> Decision:
    """With several labels per text, the threshold with the best micro-F1 on validation.

    For calibrated probabilities that is half of the best F1 (Lipton et al.), which is far steadier than the peak of
    a curve over a few hundred texts.
    """
    if labels.ndim == 1:
        return Decision()
    threshold = 0.5
    for _ in range(3):
        chosen = Decision(threshold, at_least_one).choose(logits)
        threshold = max((float((chosen & labels).sum()) + 1) / (float(chosen.sum() + labels.sum()) + 2), 0.1)
    return Decision(round(threshold, 4), at_least_one)
