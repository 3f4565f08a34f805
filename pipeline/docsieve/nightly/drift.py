"""Do tonight's documents look like the validation texts? Judged from histograms, which hold no text."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus.arrays import to_numpy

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

_BELOW_AND_ABOVE = {
    "confidence": ("have a confidence under {:.0%}", "have a confidence of {:.0%} or more"),
    "length": ("have fewer than {:.0f} words", "have {:.0f} words or more"),
    "unknown_words": (
        "are ones in which under {percent:g}% of the words are unknown",
        "are ones in which at least {percent:g}% of the words are unknown",
    ),
}


@dataclass
class Profile:
    """How many documents have each label, and how many fall in each bin of each measure."""

    labels: Counter[str] = field(default_factory=Counter)
    bins: dict[str, np.ndarray] = field(
        default_factory=lambda: {name: np.zeros(len(edges) + 1, np.int64) for name, edges in EDGES.items()}
    )
    foreign: np.ndarray = field(default_factory=lambda: np.zeros(2, np.int64))
    """How many look like none of the classes, and how many look like one. Both are 0 if the model cannot tell."""

    @classmethod
    def of(cls, classified: pa.Table) -> Profile:
        """From what `Classifier.classify` returns."""
        if not len(classified):
            return cls()
        certainty, words, unknown = (
            to_numpy(classified[name].combine_chunks()) for name in ("certainty", "length", "unknown_words")
        )
        values = {"confidence": certainty, "length": words, "unknown_words": unknown / np.maximum(words, 1)}
        labels = classified["label"]
        counted = pc.value_counts(pc.list_flatten(labels) if pa.types.is_list(labels.type) else labels)
        names, counts = (column.to_pylist() for column in counted.flatten())
        bins = {name: _histogram(name, found) for name, found in values.items()}
        profile = cls(Counter(dict(zip(names, counts, strict=True))), bins)
        if "foreign" in classified.column_names:
            flags = classified["foreign"]
            profile.foreign[0] = count_true(flags)
            profile.foreign[1] = len(flags) - flags.null_count - profile.foreign[0]
        return profile

    def with_certainty(self, certainty: np.ndarray | None) -> Profile:
        """Shortcuts change how sure the model is, so tonight is compared with validation answered in the same way."""
        if certainty is None:
            return self
        return replace(self, bins=self.bins | {"confidence": _histogram("confidence", certainty)})

    def with_foreign_share(self, share: float | None) -> Profile:
        if share is None:
            return self
        foreign = round(share * self.documents)
        return replace(self, foreign=np.array([foreign, self.documents - foreign]))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Profile:
        bins = {name: np.array(stored[name], np.int64) for name in EDGES}
        return cls(Counter(stored["labels"]), bins, np.array(stored.get("foreign", (0, 0)), np.int64))

    def to_json(self) -> dict[str, Any]:
        bins = {name: counts.tolist() for name, counts in self.bins.items()}
        return {"format": FORMAT, "labels": dict(self.labels.most_common()), **bins, "foreign": self.foreign.tolist()}

    def __add__(self, other: Profile) -> Profile:
        bins = {name: self.bins[name] + other.bins[name] for name in EDGES}
        return Profile(self.labels + other.labels, bins, self.foreign + other.foreign)

    @property
    def documents(self) -> int:
        return int(self.bins["length"].sum())

    @property
    def foreign_share(self) -> float | None:
        return round(float(self.foreign[0] / self.foreign.sum()), 4) if self.foreign.any() else None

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
    signals = []
    if before.any() and now.any():
        signals.append(_compare("labels", before, now, [f'are labelled "{label}"' for label in labels]))
    for name, edges in EDGES.items():
        below, above = ([way.format(edge, percent=100 * edge) for edge in edges] for way in _BELOW_AND_ABOVE[name])
        signals.append(_compare(name, validation.bins[name], tonight.bins[name], below + above))
    if validation.foreign.any() and tonight.foreign.any():
        signals.append(_compare("foreign", validation.foreign, tonight.foreign, ["look like none of the classes"]))
    return Drift(any(signal.alert for signal in signals), tonight.documents, signals)


def count_true(flags: pa.ChunkedArray) -> int:
    return sum(chunk.true_count for chunk in flags.chunks)


def _histogram(name: str, values: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(EDGES[name], values, side="right"), minlength=len(EDGES[name]) + 1)


def _compare(name: str, before: np.ndarray, now: np.ndarray, traits: list[str]) -> Signal:
    """Against draws from the pooled histogram. Each of `traits` describes a group of documents.

    The distance is total variation for labels. For the rest it is the largest rise in any group's share: for a
    measure that is the Kolmogorov-Smirnov distance, and for foreign texts only a rise counts.
    """

    def shares(counts: np.ndarray) -> np.ndarray:  # [..., bins] -> [..., traits]
        total = counts.sum(-1, keepdims=True)
        if name not in EDGES:
            return counts[..., : len(traits)] / total
        below = counts.cumsum(-1)[..., :-1] / total
        return np.concatenate([below, 1 - below], axis=-1)

    def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        rises = (shares(second) - shares(first)).clip(min=0)
        return rises.sum(-1) if name == "labels" else rises.max(-1)

    generator = np.random.default_rng(0)
    pooled = (before + now) / (before + now).sum()
    by_chance = distance(*(generator.multinomial(counts.sum(), pooled, _DRAWS) for counts in (before, now)))
    observed = distance(before, now)
    shift = max(0.0, float(observed - by_chance.mean()))
    significant = bool(observed > by_chance.max())
    alert = significant and shift >= (MIN_FOREIGN_SHIFT if name == "foreign" else MIN_SHIFT)
    changes = shares(now) - shares(before)
    largest = int(np.argmax(np.abs(changes) if name == "labels" else changes))
    was, is_now = shares(before)[largest], shares(now)[largest]
    change = f"{is_now:.0%} of the texts {traits[largest]}, against {was:.0%} in validation."
    return Signal(name, round(shift, 3), significant, alert, change)
