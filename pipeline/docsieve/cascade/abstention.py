"""The certainty below which a model abstains, so that what it does answer is as precise as the user asked."""

import math

import numpy as np

from docsieve.cascade.exits import HeldOut, Point
from docsieve.errors import DocsieveError

_CANDIDATES = 200
_CALIBRATED, _STIFFNESS = np.array([1.0, 0.0]), np.diag([10.0, 1.0])  # The prior on the slope and the offset.
_MARGIN = 0.5  # In standard errors.


def least_certainty(held_out: HeldOut | None, point: Point | None, precision: float) -> float:
    """The lowest threshold above which validation supports that precision, and does so without any near copies."""
    if held_out is None:
        raise DocsieveError(
            "--precision needs the model's answers on validation, and this model has none: it was trained on very "
            "few texts, or saved in format 1. Train it again, or leave --precision out."
        )
    groups: list[slice | np.ndarray] = [slice(None)]
    if held_out.copies is not None and held_out.copies.any():
        groups.append(~held_out.copies)
    supported, counts = {}, np.ones(held_out.right.shape[1]) if held_out.counts is None else held_out.counts
    thresholds = np.quantile(held_out.certainty[-1], np.arange(1, _CANDIDATES) / _CANDIDATES)
    for threshold in [0.0, *thresholds.tolist()]:
        certainty, right = held_out.outcomes(point, threshold)
        supported[threshold] = min(
            _supported_precision(certainty[own], right[own], counts[own], threshold) for own in groups
        )
        if supported[threshold] >= precision:
            return threshold
    most = math.floor(1000 * max(supported.values())) / 1000
    message = (
        f"The model's {held_out.right.shape[1]:,} validation texts cannot support --precision {precision:g}. The most "
        f"that they support is {most:g}. Ask for that or less, or train with more labelled texts."
    )
    raise DocsieveError(message)


def _supported_precision(certainty: np.ndarray, right: np.ndarray, counts: np.ndarray, threshold: float) -> float:
    """A cautious estimate for the answers at or above the threshold.

    Those hold too few mistakes to count. So their number is mostly read off a logistic curve over the certainty,
    which is fitted to all the texts. It is never put below the count, as no such curve fits sure mistakes.
    """
    from scipy.special import expit, logit

    answered = certainty >= threshold
    if not answered.any():
        return 0.0
    inputs = np.column_stack([logit(np.clip(1 - certainty.astype(float), 1e-6, 1 - 1e-6)), np.ones(len(right))])
    curve = _fit_curve(inputs, ~right, counts)
    chances = expit(inputs @ curve)
    slopes = inputs * (counts * chances * (1 - chances))[:, None]
    moved = slopes[answered].sum(axis=0)
    error = math.sqrt(moved @ np.linalg.solve(inputs.T @ slopes + _STIFFNESS, moved))
    seen = counts[answered & ~right].sum()
    mistakes = (2 * counts[answered] @ chances[answered] + seen) / 3 + _MARGIN * error
    # Even without a mistake, n texts show no better than 1 - 3 / n at 95%.
    return max(1 - max(mistakes, seen, 3) / counts[answered].sum(), 0.0)


def _fit_curve(inputs: np.ndarray, wrong: np.ndarray, counts: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(curve: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = inputs @ curve, _STIFFNESS @ (curve - _CALIBRATED)
        value = counts @ (np.logaddexp(0, logits) - wrong * logits) + (curve - _CALIBRATED) @ pull / 2
        return value, inputs.T @ (counts * (expit(logits) - wrong)) + pull

    return minimize(loss, _CALIBRATED, jac=True, method="L-BFGS-B").x
