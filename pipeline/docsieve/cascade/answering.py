"""One batch of texts through a model: the words, then each exit, then the whole network, until each text is sure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from docsieve.cascade.decision import mix
from docsieve.cascade.exits import Exit, stops
from docsieve.classifier.manifest import Manifest
from docsieve.classifier.policy import Policy
from docsieve.models.ngrams.explain import driving_words
from docsieve.models.ngrams.model import NgramModel
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Splitter, Words, split_words


class Scorer(Protocol):
    """A saved network."""

    vocabulary: Vocabulary
    split: Splitter
    threaded: bool
    """Whether one call uses all the hardware."""

    def reader(self, texts: pa.Array, lists: pa.Array) -> Callable[[np.ndarray, Exit | None], list[np.ndarray]]:
        """For texts whose `split` is `lists`: from some rows to their logits at an exit, or else at the end."""


@dataclass(frozen=True)
class Classified:
    logits: np.ndarray
    table: pa.Table


class Stages:
    def __init__(self, manifest: Manifest, folder: Location, policy: Policy) -> None:
        self._manifest, self._policy = manifest, policy
        self.scorer = _load_scorer(manifest, folder, policy.cascade.int8)
        self.evidence = NgramModel.read(folder / "evidence") if manifest.settings.uses_evidence else None

    def __call__(self, texts: pa.Array) -> Classified:
        policy, decision = self._policy, self._manifest.decision
        lists = self.scorer.split(texts)
        words = Words.of(lists)
        unknown = self.scorer.vocabulary.unknown(words)
        weighed = None
        if self.evidence:
            weighed = self.evidence.weigh(words if self.scorer.split is split_words else Words.of(split_words(texts)))
        logits = np.empty((len(texts), len(self._manifest.labels)))
        left, read, opened = np.arange(len(texts)), None, np.arange(0)
        for stop in (*policy.cascade.exits, None):
            if not len(left):
                break
            sources = [weighed.logits[left]] if weighed else []
            if stop is None or stop.layers:
                if read is None:  # Only now, so that a text which stops at the words is never tokenised.
                    read, opened = self.scorer.reader(texts.take(left), lists.take(left)), left
                sources = read(np.searchsorted(opened, left), stop) + sources
            logits[left] = found = mix(stop.fusion if stop else self._manifest.fusion, sources)
            if stop and policy.point:
                safety = stop.safety(decision, found, words.lengths[left], unknown[left])
                left = left[~stops(safety, decision.certainty(found), policy.point.safety, policy.least_certainty or 0)]
        table = decision.answers(logits, self._manifest.labels)
        added = {
            "abstained": pa.nulls(len(texts), pa.bool_()),
            "words": pa.nulls(len(texts), pa.list_(pa.string())),
            "foreign": pa.nulls(len(texts), pa.bool_()),
            "length": words.lengths.astype(np.int32),
            "unknown_words": unknown.astype(np.int32),
        }
        if policy.least_certainty is not None:
            added["abstained"] = table["certainty"].to_numpy() < policy.least_certainty
        if policy.top:
            added |= decision.top(logits, self._manifest.labels, policy.top)
        if policy.explain and self.evidence and weighed:
            added["words"] = driving_words(self.evidence, weighed, decision.choose(logits))
        return Classified(logits, pa.table([*table.columns, *added.values()], [*table.column_names, *added]))


def _load_scorer(manifest: Manifest, folder: Location, int8: bool) -> Scorer:
    if manifest.settings.model == "iigat":
        from docsieve.models.iigat.prediction import IigatScorer

        return IigatScorer(folder, manifest.settings)
    from docsieve.models.pasig.prediction import PasigScorer

    return PasigScorer(folder, manifest.settings, int8=int8)
