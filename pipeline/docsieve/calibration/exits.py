"""Choosing the cascade on validation: which exits to keep, and what each threshold costs.

A few hundred labels cannot show a loss of a third of a point. So a shortcut is scored against the whole model's
calibrated probabilities instead: changing an answer costs the probability that the new one gives up. That takes the
whole model to be the best judge, and so errs on the safe side.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from docsieve.calibration.fusion import Fused
from docsieve.classifier.cascade import Cascade, Exit, HeldOut, Point, first_stop
from docsieve.classifier.decision import Decision

FEWEST_TEXTS = 100
_SAFETIES = np.geomspace(8, 0.125, 49).round(3).tolist()
_TYPICAL_SAFETY = 1.25
_LEAST_SAVING = 0.03
_NEVER = 1e9


@dataclass(frozen=True)
class Sample:
    """Validation texts, and what the whole model and the words made of them."""

    decision: Decision
    labels: np.ndarray
    exact: np.ndarray
    """The whole model's cross-fitted logits."""
    lengths: np.ndarray
    """In words."""
    unknown: np.ndarray

    def right(self, logits: np.ndarray) -> np.ndarray:
        chosen = self.decision.choose(logits)
        if self.labels.ndim == 2:
            return (chosen == self.labels).all(axis=1)
        return chosen.argmax(axis=1) == self.labels

    def losses(self, logits: np.ndarray) -> tuple[float, float]:
        """The expected points of micro-F1, which with one label is accuracy, and of macro-F1 that these give up."""
        probabilities, exact = self.decision.probabilities(self.exact), self.decision.choose(self.exact)
        support, scores = probabilities.sum(axis=0), []
        counted = (support >= 0.5) | exact.any(axis=0)
        for chosen in (exact, self.decision.choose(logits)):
            hits, sizes = 2 * (chosen * probabilities).sum(axis=0), chosen.sum(axis=0) + support + 1e-9
            scores.append([hits.sum() / sizes.sum(), (hits / sizes)[counted].sum() / max(counted.sum(), 1)])
        micro, macro = np.maximum(100 * np.subtract(scores[0], scores[1]), 0).round(3).tolist()
        return micro, macro


@dataclass(frozen=True)
class Readings:
    """What the network, as the cascade would run it, made of a `Sample`."""

    whole: np.ndarray
    """Its logits. For `fit_cascade`, they are mixed with the words'."""
    heads: Mapping[tuple[int, int], np.ndarray]
    """The logits of the encoder's heads, by tokens and layers."""
    tokens: np.ndarray
    """How many it reads of each text."""
    depth: int = 1
    int8: bool = False


@dataclass(frozen=True)
class _Candidate:
    exit: Exit
    logits: np.ndarray
    safety: np.ndarray


def fit_cascade(sample: Sample, words: np.ndarray, readings: Readings) -> tuple[Cascade, HeldOut]:
    candidates = [_candidate(sample, 0, 0, {"words": words})]
    candidates += [_candidate(sample, *key, {"head": found, "words": words}) for key, found in readings.heads.items()]
    chain = _cheapest_chain(candidates, readings)
    every = np.stack([*(found.logits for found in chain), readings.whole])
    curve: list[Point] = []
    for safety in (_NEVER, *_SAFETIES):
        stages = _stages(chain, safety, len(words))
        work = round(_work(chain, stages, readings), 4)
        if not curve or work != curve[-1].work:
            curve.append(Point(safety, *sample.losses(every[stages, np.arange(len(words))]), work))
    cascade = Cascade(tuple(found.exit for found in chain), readings.int8, tuple(curve))
    return cascade, held_out(sample, [found.safety for found in chain], [*every, sample.exact])


def held_out(sample: Sample, safeties: Sequence[np.ndarray], logits: Sequence[np.ndarray]) -> HeldOut:
    return HeldOut(
        np.array(safeties, np.float32).reshape(len(safeties), len(sample.labels)),
        np.stack([sample.decision.certainty(found) for found in logits]),
        np.stack([sample.right(found) for found in logits]),
    )


def _candidate(sample: Sample, tokens: int, layers: int, sources: Mapping[str, np.ndarray]) -> _Candidate:
    fused, decision = Fused.fit(sources, sample.labels), sample.decision
    chosen = decision.choose(fused.held_out)
    own, final = decision.lead(fused.held_out, chosen), decision.lead(sample.exact, chosen)
    cuts = np.maximum(own - final, 0)[own <= np.median(own)]
    found = Exit(tokens, layers, fused.fusion, round(max(float(np.sqrt(2 * np.mean(cuts**2))), 0.05), 4))
    return _Candidate(found, fused.held_out, found.safety(decision, fused.held_out, sample.lengths, sample.unknown))


def _cheapest_chain(candidates: Sequence[_Candidate], readings: Readings) -> list[_Candidate]:
    """Add the exit that saves most, while one saves enough.

    The losses play no part, or the search would pick whichever exits happen to be right on these few texts.
    """

    def work(chain: list[_Candidate]) -> float:
        return _work(chain, _stages(chain, _TYPICAL_SAFETY, len(readings.tokens)), readings)

    def size(found: _Candidate) -> tuple[float, int]:
        return found.exit.layers * np.minimum(readings.tokens, found.exit.tokens).mean(), found.exit.tokens

    chain = [candidates[0]]
    while others := [found for found in candidates if all(found is not kept for kept in chain)]:
        best = min((sorted([*chain, found], key=size) for found in others), key=work)
        if work(best) >= (1 - _LEAST_SAVING) * work(chain):
            break
        chain = best
    return chain


def _stages(chain: Sequence[_Candidate], safety: float, texts: int) -> np.ndarray:
    return first_stop([found.safety >= safety for found in chain], texts)


def _work(chain: Sequence[_Candidate], stages: np.ndarray, readings: Readings) -> float:
    """Tokens times layers, as a share of the whole model's. A stage goes on from the last if it reads the same."""
    whole = replace(chain[0].exit, tokens=int(readings.tokens.max()), layers=readings.depth)
    total, read, done = 0, np.zeros_like(readings.tokens), 0
    for number, stage in enumerate([*(found.exit for found in chain), whole]):
        tokens = np.minimum(readings.tokens, stage.tokens)
        layers = stage.layers - np.where((tokens == read) & (done <= stage.layers), done, 0)
        total, read, done = total + (tokens * layers)[stages >= number].sum(), tokens, stage.layers
    return float(total / max(readings.tokens.sum() * readings.depth, 1))
