"""The weights that mix a network's logits with the word evidence, and so also calibrate them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from docsieve.classifier.decision import Decision, Fusion, bend, mix

_POWERS = 0.2, 1.2
_FOLDS = 5
_MOST_LOGITS = 200_000  # Far more than a handful of weights need.


@dataclass(frozen=True)
class Fused:
    fusion: Fusion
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


def fit_fusion(sources: Mapping[str, np.ndarray], labels: np.ndarray) -> Fusion:
    """Minimises the validation log loss of the mix. The weights are positive."""
    several = labels.ndim == 2
    prior = np.array([*(2.0 if name == "words" else 1 / len(sources) for name in sources), 0, 1])
    rows = np.arange(len(labels)) if several else np.flatnonzero(labels >= 0)
    found = prior
    if len(rows):
        classes = next(iter(sources.values())).shape[1]
        rows = np.random.default_rng(0).permutation(rows)[: max(_MOST_LOGITS // classes, 200)]
        stacked = np.stack([*(own[rows] for own in sources.values()), np.ones((len(rows), classes))], axis=-1)
        # As in Platt scaling: a validation set without a mistake does not prove that the model makes none.
        doubt = 1 / (len(rows) + 2)
        truth = labels[rows] if several else labels[rows, None] == np.arange(classes)
        targets = np.where(truth, 1 - doubt, doubt / (classes - 1))
        bounds = [*[(1e-3, None)] * len(sources), (None, None), _POWERS]
        found = minimize(_loss, prior, (prior, stacked, targets, several), jac=True, bounds=bounds, tol=1e-6).x
    *weights, bias, power = found.round(4).tolist()
    return *weights, bias if several else None, power


def _loss(
    fusion: np.ndarray, prior: np.ndarray, stacked: np.ndarray, targets: np.ndarray, several: bool
) -> tuple[float, np.ndarray]:
    """And its gradient. `stacked` is [texts, classes, the sources and a 1]."""
    weights, power = fusion[:-1], fusion[-1]
    gaps = stacked @ weights
    if several:
        logits = bend(gaps, power)
        value, errors = (np.logaddexp(0, logits) - targets * logits).sum(), expit(logits) - targets
    else:
        tops = stacked[np.arange(len(gaps)), gaps.argmax(axis=1)]
        gaps -= gaps.max(axis=1, keepdims=True)
        logits = bend(gaps, power)
        logs = log_softmax(logits, axis=1)
        value, errors = -(targets * logs).sum(), np.exp(logs) - targets
    sizes = 1 + np.abs(gaps)
    raised = 1 + power * np.abs(logits)  # sizes ** power
    slopes = errors * raised / sizes
    gradient = np.tensordot(slopes, stacked, axes=2) - (0 if several else slopes.sum(axis=1) @ tops)
    by_power = (errors * (np.sign(gaps) * raised * np.log(sizes) - logits)).sum() / power
    # A few dozen texts could switch a good source off by chance, so with those the prior weighs more.
    offset, strength = fusion - prior, max(5 / len(gaps), 0.05)
    return value + strength * (offset**2).sum() / 2, np.append(gradient, by_power) + strength * offset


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
