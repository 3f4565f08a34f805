"""Where a text may stop before the whole model has read it, and what validation says of each choice."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from docsieve.cascade.decision import Decision
from docsieve.cascade.mix import Mix
from docsieve.cascade.sources import STUDENT_NGRAMS
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location

CASCADE_FILE = "cascade.json"
HELD_OUT_FILE = "held_out.safetensors"
NGRAMS_ONLY = 100
"""The budget at which every text stops at the first exit."""
MACRO_F1_BUDGET = 3
"""Macro-F1 may fall this many times as far as accuracy: one text can be a whole class."""
_FEWEST_KNOWN_WORDS = 4
_LEAST_KNOWN_SHARE = 0.5


@dataclass(frozen=True)
class Exit:
    """The n-grams, mixed with the head on that many layers of the encoder, over that many first tokens."""

    tokens: int
    layers: int
    """0 for the n-grams alone."""
    mix: Mix
    spread: float
    """The standard deviation of the margin's fall from this exit to the whole model, over texts with small margins."""

    def safety(self, decision: Decision, logits: np.ndarray, lengths: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """Each text's margin, in spreads. A text with few known words never stops at the labels' n-grams alone."""
        margins = decision.margin(logits, decision.choose(logits)) / self.spread
        known = lengths - unknown >= np.maximum(_FEWEST_KNOWN_WORDS, _LEAST_KNOWN_SHARE * lengths)
        return margins if self.layers or STUDENT_NGRAMS in self.mix.weights else np.where(known, margins, -np.inf)


@dataclass(frozen=True)
class Point:
    """A text stops at the first exit where its safety is at least `safety`. The rest is what validation expects."""

    safety: float
    loss: float
    """Of accuracy or, with several labels per text, of micro-F1, in points."""
    macro_f1_loss: float
    work: float
    """The share that is left of the encoder's or IIGAT's work."""

    @property
    def budget(self) -> float:
        """The least that allows this point."""
        return max(self.loss, self.macro_f1_loss / MACRO_F1_BUDGET)


@dataclass(frozen=True)
class Cascade:
    exits: tuple[Exit, ...] = ()
    int8: bool = False
    curve: tuple[Point, ...] = ()
    """From the most work to the least."""

    def within(self, budget: float) -> Point | None:
        """The point with the least work. The losses never fall along the curve."""
        if budget >= NGRAMS_ONLY and self.exits:
            return Point(-np.inf, budget, budget, 0)
        return next((point for point in reversed(self.curve) if budget and point.budget <= budget), None)

    def write(self, file: Location) -> None:
        file.write_json(asdict(self))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Cascade:
        return TypeAdapter(cls).validate_python(stored)


def stops(safety: np.ndarray, certainty: np.ndarray, least_safety: float, least_certainty: float) -> np.ndarray:
    """A text that would be abstained on goes on, as a later stage may yet be sure of it."""
    return (safety >= least_safety) & ((certainty >= least_certainty) | (least_safety == -np.inf))


def first_stop(stopping: Sequence[np.ndarray], texts: int) -> np.ndarray:
    """Each text's stage, given whether it would stop at each exit. After the exits comes the whole model."""
    return np.vstack([*stopping, np.ones(texts, bool)]).argmax(axis=0)


@dataclass(frozen=True)
class HeldOut:
    """What each stage made of the held-out texts: [stages, texts]. It holds no text and no label.

    The stages are the exits, the whole model as the cascade runs it, and the whole model at full precision.
    """

    safety: np.ndarray
    """For the exits alone."""
    certainty: np.ndarray
    right: np.ndarray
    copies: np.ndarray | None = None
    """[texts]: whether each repeats passages of training texts. Only format 3's validation could have such texts."""
    counts: np.ndarray | None = None
    """[texts]: how many times each counts, or None for once. See `stratification`."""

    def outcomes(self, point: Point | None, least_certainty: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """The certainty of each text's answer, and whether it is right. Without a point, the exact ones."""
        if point is None:
            return self.certainty[-1], self.right[-1]
        texts = np.arange(self.right.shape[1])
        stopping = stops(self.safety, self.certainty[:-2], point.safety, least_certainty)
        stages = first_stop(list(stopping), len(texts))
        return self.certainty[stages, texts], self.right[stages, texts]

    def write(self, file: Location) -> None:
        write_arrays(file, {name: array for name, array in vars(self).items() if array is not None})

    @classmethod
    def read(cls, file: Location) -> HeldOut:
        return cls(**read_arrays(file))
