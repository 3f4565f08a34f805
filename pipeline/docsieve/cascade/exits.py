"""Where a text may stop before the whole model has read it, and what validation says of each choice."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from docsieve.cascade.decision import Decision, Fusion
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location

CASCADE_FILE = "cascade.json"
HELD_OUT_FILE = "held_out.safetensors"
HEADS_FILE = "heads.safetensors"
RANGES_FILE = "ranges.safetensors"
MACRO_F1_BUDGET = 3
"""Macro-F1 may fall this many times as far as accuracy: one text can be a whole class."""
_FEWEST_KNOWN_WORDS = 4
_LEAST_KNOWN_SHARE = 0.5


@dataclass(frozen=True)
class Exit:
    """The word evidence, mixed with the head on that many layers of the encoder, over that many first tokens."""

    tokens: int
    layers: int
    """0 for the words alone."""
    fusion: Fusion
    spread: float
    """How much the whole model typically cuts this exit's lead, on the texts where that is small."""

    def safety(self, decision: Decision, logits: np.ndarray, lengths: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """Each text's lead, in spreads. A text with few known words never stops at the words."""
        leads = decision.lead(logits, decision.choose(logits)) / self.spread
        known = lengths - unknown >= np.maximum(_FEWEST_KNOWN_WORDS, _LEAST_KNOWN_SHARE * lengths)
        return leads if self.layers else np.where(known, leads, -np.inf)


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
        return next((point for point in reversed(self.curve) if budget and point.budget <= budget), None)

    def write(self, file: Location) -> None:
        file.write_json(asdict(self))

    @classmethod
    def read(cls, file: Location) -> Cascade:
        stored = file.read_json()
        exits = tuple(Exit(**{**found, "fusion": tuple(found["fusion"])}) for found in stored["exits"])
        return cls(exits, stored["int8"], tuple(Point(**found) for found in stored["curve"]))


def stops(safety: np.ndarray, certainty: np.ndarray, least_safety: float, least_certainty: float) -> np.ndarray:
    """A text that would be abstained on goes on, as a later stage may yet be sure of it."""
    return (safety >= least_safety) & (certainty >= least_certainty)


def first_stop(stopping: Sequence[np.ndarray], texts: int) -> np.ndarray:
    """Each text's stage, given whether it would stop at each exit. After the exits comes the whole model."""
    return np.vstack([*stopping, np.ones(texts, bool)]).argmax(axis=0)


@dataclass(frozen=True)
class HeldOut:
    """What each stage made of the validation texts: [stages, texts]. It holds no text and no label.

    The stages are the exits, the whole model as the cascade runs it, and the whole model at full precision.
    """

    safety: np.ndarray
    """For the exits alone."""
    certainty: np.ndarray
    right: np.ndarray
    copies: np.ndarray
    """[texts]: whether each repeats passages of training texts."""

    def outcomes(self, point: Point | None, least_certainty: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """The certainty of each text's answer, and whether it is right. Without a point, the exact ones."""
        if point is None:
            return self.certainty[-1], self.right[-1]
        texts = np.arange(self.right.shape[1])
        stopping = stops(self.safety, self.certainty[:-2], point.safety, least_certainty)
        stages = first_stop(list(stopping), len(texts))
        return self.certainty[stages, texts], self.right[stages, texts]

    def write(self, file: Location) -> None:
        write_arrays(file, vars(self))

    @classmethod
    def read(cls, file: Location) -> HeldOut:
        arrays = read_arrays(file)
        return cls(**{"copies": np.zeros(arrays["right"].shape[1], bool)} | arrays)  # Format 2 does not have them.
