"""Weighing options' probe accuracy against their cost.

An option's value is its expected gain in points of accuracy, less a price for each doubling of its cost. The expected
gain is the measured one, shrunk towards a prior as far as the sample is too small to trust.
"""

import math
from dataclasses import dataclass, field

import numpy as np

_DOUBT = 1.5  # Standard errors.


@dataclass(frozen=True)
class Trial:
    option: str
    """An encoder's name, or a way of reading."""
    cost: float
    """Of encoding a text, relative to the cheapest option's."""
    accuracy: float | None
    """The probe's, from 0 to 1. None if it was not tried."""
    outcome: str


@dataclass
class Contest:
    """Options that are scored on the same texts, and compared with the first."""

    price: float
    """The points that twice the cost must gain."""
    prior_spread: float
    """The standard deviation of an option's gain, in points, before it is measured."""
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def enter(self, option: str, scores: np.ndarray, cost: float, prior: float = 0, *, favoured: bool = False) -> None:
        """A `favoured` option gets the benefit of the doubt, and any other is drawn towards its `prior` gain."""
        self.scores[option], self.costs[option] = scores, cost
        gains = 100 * (scores - next(iter(self.scores.values())))
        # As if one more text had changed sides: a few texts may agree by chance.
        noise = (gains.var() + 100**2 / len(gains)) / len(gains)
        trust = self.prior_spread**2 / (self.prior_spread**2 + noise)
        gain = gains.mean() + _DOUBT * math.sqrt(noise) if favoured else prior + trust * (gains.mean() - prior)
        self.values[option] = (gain if self.values else 0) - self.price * math.log2(cost)

    def skip(self, option: str, cost: float, why: str) -> None:
        self.costs[option], self.skipped[option] = cost, why

    @property
    def leader(self) -> str:
        return max(self.values, key=self.values.__getitem__)

    def could_win(self, cost: float) -> bool:
        """Whether an option of that cost would be worth it if it put right half of the leader's mistakes."""
        if not self.values:
            return True
        return 50 * (1 - self.scores[self.leader].mean()) > self.price * math.log2(cost / self.costs[self.leader])

    def trials(self) -> list[Trial]:
        accuracies = {option: float(scores.mean()) for option, scores in self.scores.items()}

        def outcome(option: str) -> str:
            if option in self.skipped:
                return f"not tried, as {self.skipped[option]}"
            if option == self.leader:
                return "chosen"
            if accuracies[option] <= accuracies[self.leader]:
                return "no more accurate"
            costlier = self.costs[option] > self.costs[self.leader]
            return "too small a gain for its cost" if costlier else "too small a gain to trust"

        return [Trial(option, cost, accuracies.get(option), outcome(option)) for option, cost in self.costs.items()]
