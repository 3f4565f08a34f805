"""Fitting a `Mix`, and the decision that follows it, on held-out texts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp

from docsieve.cascade.decision import Decision
from docsieve.cascade.mix import Mix, bend
from docsieve.cascade.sources import ENCODER, WORDS
from docsieve.corpus.shards import truth_matrix

_POWERS = 0.2, 1.2
_LEAST_WEIGHT = 1e-3
_FOLDS = 5
_MOST_LOGITS = 200_000  # Far more than a handful of weights need.
_ANSWER_STRENGTH = 4
_LEAST_GAIN = 2  # In log-likelihood, which for one more weight is two standard errors.

_Score = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From logits to each text's loss, and its gradient."""


@dataclass(frozen=True)
class FittedMix:
    mix: Mix
    held_out: np.ndarray
    """Each text's mixed logits, by weights that were fitted without it."""

    @classmethod
    def fit(cls, sources: Mapping[str, np.ndarray], labels: np.ndarray, counts: np.ndarray | None = None) -> FittedMix:
        """Cross-fitted, because the same few texts then choose the thresholds and give the reported scores."""
        folds, held_out = np.arange(len(labels)) % _FOLDS, np.empty(next(iter(sources.values())).shape)
        counts = np.ones(len(labels)) if counts is None else counts
        for fold in np.unique(folds):
            others, own = (
                {name: found[rows] for name, found in sources.items()} for rows in (folds != fold, folds == fold)
            )
            held_out[folds == fold] = fit_mix(others, labels[folds != fold], counts[folds != fold])(own)
        return cls(fit_mix(sources, labels, counts), held_out)


def fit_mix(sources: Mapping[str, np.ndarray], labels: np.ndarray, counts: np.ndarray | None = None) -> Mix:
    """Minimises the validation log loss of the mix, in which a text `counts` that many times. No weight is negative."""
    several = labels.ndim == 2
    weights, least_strength = _prior(list(sources))
    found = np.array([*weights, 0, 1.0])
    rows = np.arange(len(labels)) if several else np.flatnonzero(labels >= 0)
    if len(rows):
        classes = next(iter(sources.values())).shape[1]
        rows = np.random.default_rng(0).permutation(rows)[: max(_MOST_LOGITS // classes, 200)]
        logits = [own[rows] for own in sources.values()]
        # As in Platt scaling: a validation set without a mistake does not prove that the model makes none.
        targets = np.where(truth_matrix(labels[rows], classes), len(rows) + 1, 1 / (classes - 1)) / (len(rows) + 2)
        # A few dozen texts could switch a good source off by chance, so with those the prior weighs more.
        strength = max(5 / len(rows), least_strength)
        counts = np.ones(len(rows)) if counts is None else counts[rows]
        score, prior = _counted(partial(_each_label if several else _one_of_all, targets), counts), found
        found, loss = _fit(logits, score, several, prior, strength)
        if _is_probe(sources):
            place = list(sources).index(WORDS)
            alone, loss_alone = _fit([sources[ENCODER][rows]], score, several, np.delete(prior, place), strength)
            found = found if loss_alone - loss > _LEAST_GAIN else np.insert(alone, place, 0)
        if not several and classes > 2:
            found = _calibrate_answers(found, logits, targets, counts)
    *weights, bias, power = found.round(4).tolist()
    return Mix(dict(zip(sources, weights, strict=True)), bias if several else None, power)


def _is_probe(names: Iterable[str]) -> bool:
    """With few labels the n-grams are often noise. So beside a probe they start from no weight, and must earn one."""
    return set(names) == {ENCODER, WORDS}


def _prior(names: Sequence[str]) -> tuple[list[float], float]:
    """The weights that texts have to argue against, and the least strength with which they are held."""
    if _is_probe(names):
        return [2.0 * (name == ENCODER) for name in names], 0.3
    return [2.0 if name == WORDS else 1 / len(names) for name in names], 0.05


def _calibrate_answers(
    values: np.ndarray, logits: Sequence[np.ndarray], targets: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The scale and the bend again, for whether each answer is right, since that is what a confidence says.

    The log loss also pays for the order of the losing classes, and with many of them that skews the winner's share.
    """
    mixed = np.tensordot(values[:-2], logits, axes=1)
    score = _counted(partial(_answer_alone, mixed.argmax(axis=1), targets), counts)
    (scale, _, power), _ = _fit([mixed], score, False, np.array([1, 0, values[-1]]), _ANSWER_STRENGTH)
    return np.array([*np.maximum(scale * values[:-2], _LEAST_WEIGHT * (values[:-2] > 0)), 0, power])


def _fit(
    logits: Sequence[np.ndarray], score: _Score, several: bool, prior: np.ndarray, strength: float
) -> tuple[np.ndarray, float]:
    """A weight for each of the `logits`, the bias and the power; and the loss that they leave."""
    stacked = np.stack([*logits, np.ones(logits[0].shape)], axis=-1)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, power = values[:-1], values[-1]
        gaps = stacked @ weights
        if not several:
            tops = stacked[np.arange(len(gaps)), gaps.argmax(axis=1)]
            gaps -= gaps.max(axis=1, keepdims=True)
        bent = bend(gaps, power)
        losses, errors = score(bent)
        sizes = 1 + np.abs(gaps)
        raised = 1 + power * np.abs(bent)  # sizes ** power
        slopes = errors * raised / sizes
        gradient = np.tensordot(slopes, stacked, axes=2) - (0 if several else slopes.sum(axis=1) @ tops)
        by_power = (errors * (np.sign(gaps) * raised * np.log(sizes) - bent)).sum() / power
        offset = values - prior
        return losses.sum() + strength * (offset**2).sum() / 2, np.append(gradient, by_power) + strength * offset

    bounds = [*[(_LEAST_WEIGHT, None)] * len(logits), (None, None), _POWERS]
    best = minimize(loss, prior, jac=True, bounds=bounds, tol=1e-6)
    return best.x, best.fun


def _counted(score: _Score, counts: np.ndarray) -> _Score:
    def counted(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses, errors = score(logits)
        return counts * losses, counts[:, None] * errors

    return counted


def _each_label(targets: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (np.logaddexp(0, logits) - targets * logits).sum(axis=1), expit(logits) - targets


def _one_of_all(targets: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    logs = log_softmax(logits, axis=1)
    return -(targets * logs).sum(axis=1), np.exp(logs) - targets


def _answer_alone(answers: np.ndarray, targets: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log loss over two outcomes: the answer, and any other class."""
    given, logs = truth_matrix(answers, logits.shape[1]), log_softmax(logits, axis=1)
    others = np.where(given, -np.inf, logs)
    right, rest = targets[given], logsumexp(others, axis=1)
    shared = np.where(given, targets, (1 - right)[:, None] * np.exp(others - rest[:, None]))
    return -(right * logs[given] + (1 - right) * rest), np.exp(logs) - shared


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
