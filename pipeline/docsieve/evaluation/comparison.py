"""Whether two sets of answers to the same texts differ by more than noise."""

import math
from dataclasses import dataclass

from scipy.special import bdtr

from docsieve.evaluation.metrics import Metrics, ScoredPredictions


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


def compare(ours: ScoredPredictions, theirs: ScoredPredictions) -> Comparison:
    wins, losses = int((ours.right & ~theirs.right).sum()), int((theirs.right & ~ours.right).sum())
    texts = len(ours.right)
    p_value = min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1.0)
    centre = (wins - losses) / (texts + 2)
    radius = 1.96 * math.sqrt(wins + losses + 1 - (wins - losses) * centre) / (texts + 2)
    interval = max(centre - radius, -1.0), min(centre + radius, 1.0)
    return Comparison(theirs.metrics(), wins, losses, (wins - losses) / texts, interval, p_value, p_value < 0.05)
