"""Whether two sets of answers to the same texts differ by more than noise."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from docsieve.evaluation.metrics import Metrics, ScoredPredictions

_LEVEL = 0.05


@dataclass(frozen=True)
class Comparison:
    other: Metrics
    only_ours_right: int
    only_theirs_right: int
    difference: float
    """Our accuracy less theirs."""
    difference_interval: tuple[float, float]
    """95%, by Agresti and Min's formula for paired shares."""
    p_value: float
    """McNemar's exact test, two-sided."""
    significant: bool
    withheld: str | None = None
    """Why the figures support no verdict. The difference is then never `significant`."""
    right_in_new_classes: int = 0
    """How many rows we get right among those that were left out because the other model lacks their class."""


def compare(ours: ScoredPredictions, theirs: ScoredPredictions) -> Comparison:
    wins, losses = _disagreements(ours.right, theirs.right)
    texts, p_value = len(ours.right), _p_value(wins, losses)
    centre = (wins - losses) / (texts + 2)
    radius = 1.96 * math.sqrt(wins + losses + 1 - (wins - losses) * centre) / (texts + 2)
    interval = max(centre - radius, -1.0), min(centre + radius, 1.0)
    return Comparison(theirs.metrics(), wins, losses, (wins - losses) / texts, interval, p_value, p_value < _LEVEL)


def outcome(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, bool]:
    """From which rows each side has right: whether ours scores lower, and whether they differ by more than noise."""
    wins, losses = _disagreements(ours, theirs)
    return wins < losses, _p_value(wins, losses) < _LEVEL


def _disagreements(ours: np.ndarray, theirs: np.ndarray) -> tuple[int, int]:
    return int((ours & ~theirs).sum()), int((theirs & ~ours).sum())


def _p_value(wins: int, losses: int) -> float:
    return min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1.0)
