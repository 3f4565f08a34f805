"""Choosing the cascade: which exits to keep, and what each threshold costs.

A few hundred labels cannot show a loss of a third of a point. So a shortcut is scored against the whole model's
calibrated probabilities instead: changing an answer costs the probability that the new one gives up. That takes the
whole model to be the best judge, and so errs on the safe side. It also needs no labels, so unlabelled texts serve.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from docsieve.cascade.decision import Decision
from docsieve.cascade.exits import Cascade, Exit, HeldOut, Point, first_stop
from docsieve.cascade.mix_fitting import FittedMix
from docsieve.cascade.sources import STUDENT_ENCODER

FEWEST_TEXTS = 100
_SAFETIES = np.append(np.geomspace(8, 0.25, 101), np.linspace(0.24, 0, 13)).round(3).tolist()
_LEAST_SAVING = 0.03


@dataclass(frozen=True)
class Sample:
    """Texts that no source has learned from, and what the whole model made of them."""

    decision: Decision
    labels: np.ndarray
    exact: np.ndarray
    """The whole model's cross-fitted logits."""
    lengths: np.ndarray
    """In words."""
    unknown: np.ndarray
    counts: np.ndarray
    """How many times each text counts in fitting a mix."""

    def take(self, rows: np.ndarray) -> Sample:
        columns = self.labels, self.exact, self.lengths, self.unknown, self.counts
        return Sample(self.decision, *(column[rows] for column in columns))

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.decision.probabilities(self.exact)

    def expected(self, logits: np.ndarray) -> np.ndarray:
        """[2, texts, classes]: twice the expected hits, and the labels given plus those expected: F1's two terms."""
        chosen = self.decision.choose(logits)
        return np.stack([2 * chosen * self.probabilities, chosen + self.probabilities])

    def loss(self, logits: np.ndarray) -> float:
        """The points of micro-F1, which with one label is accuracy, that these logits are expected to give up."""
        exact, own = (_f1(self.expected(found).sum(axis=(1, 2))) for found in (self.exact, logits))
        return float(exact - own)

    def macro_f1_loss(self, logits: np.ndarray) -> float:
        exact, own = (self.expected(found).sum(axis=1) for found in (self.exact, logits))
        counted = exact[1] >= 0.5  # A class that these texts are not expected to have is left out.
        return float((_f1(exact) - _f1(own))[counted].sum() / max(counted.sum(), 1))


@dataclass(frozen=True)
class Readings:
    """What the sources, as the cascade would run them, made of a `Sample`."""

    whole: np.ndarray
    """The whole model's logits."""
    logits: Mapping[str, np.ndarray]
    costs: Mapping[str, tuple[int, int]]
    """The tokens and layers of each source that may be part of an exit. They are 0 for n-grams."""
    tokens: np.ndarray
    """How many the whole encoder reads of each text."""
    depth: int = 1
    int8: bool = False

    def take(self, rows: np.ndarray) -> Readings:
        logits = {name: own[rows] for name, own in self.logits.items()}
        return replace(self, whole=self.whole[rows], logits=logits, tokens=self.tokens[rows])


@dataclass(frozen=True)
class _Option:
    exit: Exit
    logits: np.ndarray
    safety: np.ndarray
    terms: np.ndarray
    """[2, texts], of micro-F1."""


def fit_cascade(sample: Sample, readings: Readings, budget: float) -> Cascade:
    ngrams = {name: readings.logits[name] for name, (_, layers) in readings.costs.items() if not layers}
    options = [_option(sample, 0, 0, ngrams)]
    options += [
        _option(sample, *cost, {name: readings.logits[name], **ngrams})
        for name, cost in readings.costs.items()
        if name not in ngrams
    ]
    exact, whole = (sample.expected(found).sum(axis=2) for found in (sample.exact, readings.whole))
    trace = partial(_trace, readings, exact, whole)
    chain = _cheapest_chain(options, readings, lambda chain: float(np.interp(budget, *trace(chain))))
    every, texts = np.stack([*(found.logits for found in chain), readings.whole]), np.arange(len(sample.labels))
    macro = _smooth([sample.macro_f1_loss(every[_stages(chain, safety), texts]) for safety in _SAFETIES])
    losses, works = trace(chain)
    curve = tuple(Point(*point) for point in np.column_stack([_SAFETIES, losses, macro, works]).round(4).tolist())
    return Cascade(tuple(found.exit for found in chain), readings.int8, curve)


def held_out(sample: Sample, readings: Readings, exits: Sequence[Exit]) -> HeldOut:
    logits = [stop.mix(readings.logits) for stop in exits]
    safeties = [
        stop.safety(sample.decision, own, sample.lengths, sample.unknown)
        for stop, own in zip(exits, logits, strict=True)
    ]
    logits += [readings.whole, sample.exact]
    return HeldOut(
        np.array(safeties, np.float32).reshape(len(exits), len(sample.labels)),
        np.stack([sample.decision.certainty(found) for found in logits]),
        np.stack([sample.decision.right(found, sample.labels) for found in logits]),
        counts=sample.counts,
    )


def _option(sample: Sample, tokens: int, layers: int, sources: Mapping[str, np.ndarray]) -> _Option:
    fitted, decision = FittedMix.fit(sources, sample.labels, sample.counts), sample.decision
    chosen = decision.choose(fitted.held_out)
    own, final = decision.margin(fitted.held_out, chosen), decision.margin(sample.exact, chosen)
    cuts = np.maximum(own - final, 0)[own <= np.median(own)]
    found = Exit(tokens, layers, fitted.mix, round(max(float(np.sqrt(2 * np.mean(cuts**2))), 0.05), 4))
    safety = found.safety(decision, fitted.held_out, sample.lengths, sample.unknown)
    return _Option(found, fitted.held_out.astype(np.float32), safety, sample.expected(fitted.held_out).sum(axis=2))


def _cheapest_chain(
    options: Sequence[_Option], readings: Readings, work: Callable[[list[_Option]], float]
) -> list[_Option]:
    """After the n-grams, add the exit that saves most within the budget, while one saves more than luck would."""

    def size(found: _Option) -> tuple[float, int]:
        return found.exit.layers * np.minimum(readings.tokens, found.exit.tokens).mean(), found.exit.tokens

    chain = [options[0]]
    while others := [found for found in options if all(found is not kept for kept in chain)]:
        best = min((sorted([*chain, found], key=size) for found in others), key=work)
        if work(best) >= (1 - _LEAST_SAVING) * work(chain):
            break
        chain = best
    return chain


def _trace(
    readings: Readings, exact: np.ndarray, whole: np.ndarray, chain: Sequence[_Option]
) -> tuple[np.ndarray, np.ndarray]:
    """The loss and the work at each safety. `exact` and `whole` are terms of micro-F1, as an option's are."""
    terms, texts = np.stack([*(found.terms for found in chain), whole], axis=1), np.arange(whole.shape[1])
    stages = [_stages(chain, safety) for safety in _SAFETIES]
    losses = [_f1(exact.sum(axis=1)) - _f1(terms[:, own, texts].sum(axis=1)) for own in stages]
    return _smooth(losses), np.array([_work(chain, own, readings) for own in stages])


def _smooth(losses: Sequence[float | np.ndarray]) -> np.ndarray:
    """Averaged over nearby safeties and never falling, so that no threshold sits just short of one text's mistake."""
    return np.maximum.accumulate(gaussian_filter1d(np.array(losses), 3, mode="nearest").clip(0))


def _f1(terms: np.ndarray) -> np.ndarray:
    return 100 * terms[0] / np.maximum(terms[1], 1e-9)


def _stages(chain: Sequence[_Option], safety: float) -> np.ndarray:
    return first_stop([found.safety >= safety for found in chain], len(chain[0].safety))


def _work(chain: Sequence[_Option], stages: np.ndarray, readings: Readings) -> float:
    """Tokens times layers, as a share of the whole model's. A stage goes on from the last if it reads the same."""
    whole = replace(chain[0].exit, tokens=int(readings.tokens.max()), layers=readings.depth)
    total, read, done = 0, np.zeros_like(readings.tokens), 0
    for number, stage in enumerate([*(found.exit for found in chain), whole]):
        tokens = np.minimum(readings.tokens, stage.tokens)
        if number < len(chain) and STUDENT_ENCODER in stage.mix.weights:  # It shares no layer with the others.
            total += (tokens * stage.layers)[stages >= number].sum()
            continue
        layers = stage.layers - np.where((tokens == read) & (done <= stage.layers), done, 0)
        total, read, done = total + (tokens * layers)[stages >= number].sum(), tokens, stage.layers
    return float(total / max(readings.tokens.sum() * readings.depth, 1))
