"""Do tonight's documents look like the validation texts? Judged from four histograms, which hold no text."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FORMAT = 1
PROFILE_FILE = "profile.json"
MIN_DOCUMENTS = 50
"""Fewer may well all come from one sender, however significant their shift."""
MIN_SHIFT = 0.2
"""The share of documents that must have moved, beyond what sampling alone moves on average."""
MIN_FOREIGN_SHIFT = 0.05
"""The same for foreign texts. A new topic matters long before it is a fifth of the night."""
_DRAWS = 1000  # A shift is significant when it is larger than in every draw: p < 0.001.

EDGES = {
    "confidence": np.concatenate([np.arange(1, 20) / 20, [0.98, 0.99]]),
    "length": np.unique(np.round(2 ** np.arange(1, 16, 0.5))),
    "unknown_words": np.concatenate([[0.01, 0.025], np.arange(1, 20) / 20]),
}
"""For each measure, bin i holds the values from edge i - 1 up to, but not including, edge i."""

_BELOW = {
    "confidence": "Predictions with a confidence under {:g}",
    "length": "Texts of fewer than {:.0f} words",
    "unknown_words": "Texts in which under {:.1%} of the words are unknown",
}


@dataclass
class Profile:
    """How many documents have each label, and how many fall in each bin of each measure."""

    labels: Counter[str] = field(default_factory=Counter)
    bins: dict[str, np.ndarray] = field(
        default_factory=lambda: {name: np.zeros(len(edges) + 1, np.int64) for name, edges in EDGES.items()}
    )

    @classmethod
    def of(cls, classified: pa.Table) -> Profile:
        """From what `Classifier.classify` returns."""
        words, labels = classified["length"].to_numpy(), classified["label"]
        values = {
            "confidence": classified["certainty"].to_numpy(),
            "length": words,
            "unknown_words": classified["unknown_words"].to_numpy() / np.maximum(words, 1),
        }
        labels = pc.list_flatten(labels) if pa.types.is_list(labels.type) else labels
        return cls(Counter(labels.to_pylist()), {name: _histogram(name, found) for name, found in values.items()})

    def with_certainty(self, certainty: np.ndarray | None) -> Profile:
        """Shortcuts change how sure the model is, so tonight is compared with validation answered in the same way."""
        if certainty is None:
            return self
        return Profile(self.labels, self.bins | {"confidence": _histogram("confidence", certainty)})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Profile:
        return cls(Counter(stored["labels"]), {name: np.array(stored[name], np.int64) for name in EDGES})

    def to_json(self) -> dict[str, Any]:
        bins = {name: counts.tolist() for name, counts in self.bins.items()}
        return {"format": FORMAT, "labels": dict(self.labels.most_common()), **bins}

    def __add__(self, other: Profile) -> Profile:
        return Profile(self.labels + other.labels, {name: self.bins[name] + other.bins[name] for name in EDGES})

    @property
    def documents(self) -> int:
        return int(self.bins["length"].sum())

    def confidence_by_tenth(self) -> dict[str, int]:
        tenths = np.searchsorted(np.arange(1, 10) / 10, [0, *EDGES["confidence"]], side="right")
        counts = np.bincount(tenths, self.bins["confidence"])
        return {f"{tenth / 10:.1f}-{(tenth + 1) / 10:.1f}": int(count) for tenth, count in enumerate(counts)}


@dataclass(frozen=True)
class Signal:
    name: str
    shift: float
    """The share of documents that moved, less what sampling alone moves on average."""
    significant: bool
    alert: bool
    change: str
    """The largest difference, as a sentence."""


@dataclass(frozen=True)
class Drift:
    alert: bool
    documents: int
    signals: list[Signal]
    """Empty when there are too few documents to judge."""


def measure_drift(validation: Profile, tonight: Profile) -> Drift:
    if tonight.documents < MIN_DOCUMENTS or not validation.documents:
        return Drift(False, tonight.documents, [])
    labels = sorted(validation.labels | tonight.labels)
    before, now = (np.array([profile.labels[label] for label in labels]) for profile in (validation, tonight))
    subjects = [f'Texts labelled "{label}"' for label in labels]
    signals = [_compare("labels", before, now, subjects)] if before.any() and now.any() else []
    for name, edges in EDGES.items():
        subjects = [_BELOW[name].format(edge) for edge in edges]
        signals.append(_compare(name, validation.bins[name], tonight.bins[name], subjects))
    return Drift(any(signal.alert for signal in signals), tonight.documents, signals)


def _histogram(name: str, values: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(EDGES[name], values, side="right"), minlength=len(EDGES[name]) + 1)


def _compare(name: str, before: np.ndarray, now: np.ndarray, subjects: list[str]) -> Signal:
    """Total variation for labels and Kolmogorov-Smirnov for the rest, against draws from the pooled histogram."""
    ordered = name in EDGES

    def shares(counts: np.ndarray) -> np.ndarray:  # [..., bins] -> [..., subjects]
        return (counts.cumsum(-1)[..., :-1] if ordered else counts) / counts.sum(-1, keepdims=True)

    def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        gaps = np.abs(shares(first) - shares(second))
        return gaps.max(-1) if ordered else gaps.sum(-1) / 2

    generator = np.random.default_rng(0)
    pooled = (before + now) / (before + now).sum()
    by_chance = distance(*(generator.multinomial(counts.sum(), pooled, _DRAWS) for counts in (before, now)))
    observed = distance(before, now)
    shift = max(0.0, float(observed - by_chance.mean()))
    significant = bool(observed > by_chance.max())
    largest = int(np.abs(shares(now) - shares(before)).argmax())
    change = f"{subjects[largest]}: {shares(before)[largest]:.0%} in validation, {shares(now)[largest]:.0%} now."
    return Signal(name, round(shift, 3), significant, significant and shift >= MIN_SHIFT, change)
