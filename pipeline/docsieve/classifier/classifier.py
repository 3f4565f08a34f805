"""The Python API: load a saved model and classify texts with it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.classifier.manifest import Manifest, read_manifest
from docsieve.classifier.scores import Scores, answers, mix
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.models.evidence import Evidence
from docsieve.store.location import Location
from docsieve.store.on_disk import readable

_TEXTS_AT_ONCE = 4096
_BYTES_AT_ONCE = 4 << 20


@dataclass(frozen=True)
class Prediction:
    label: str
    confidence: float
    """The label's probability."""


class Classifier:
    """A prediction depends on the text and the model alone, not on the other texts in the call."""

    def __init__(self, manifest: Manifest, folder: Location) -> None:
        self.manifest = manifest
        self._scorer = _load_scorer(manifest, folder)
        self._evidence = Evidence.read(folder / "evidence") if manifest.settings.uses_evidence else None

    @classmethod
    def load(cls, where: str | os.PathLike[str] | Location, *, expect_id: str | None = None) -> "Classifier":
        """From a model folder's path or URI. Needs no network for a local one."""
        model = Location.of(where)
        manifest = read_manifest(model)
        if expect_id not in (None, manifest.model_id):
            raise TemporaryError(f"The model in {model} was replaced during this run. Run it again.")
        with readable(manifest.folder(model)) as path:
            manifest.verify(Location.of(path))
            return cls(manifest, Location.of(path))

    @property
    def labels(self) -> tuple[str, ...]:
        return self.manifest.labels

    def predict(self, texts: Iterable[str]) -> list[Prediction]:
        """The most probable label of each text."""
        table = self.classify(_checked(texts))
        return list(map(Prediction, table["label"].to_pylist(), table["confidence"].to_pylist()))

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels]."""
        parts = [probabilities for probabilities, _ in self._score(_checked(texts))]
        return np.concatenate([np.empty((0, len(self.labels))), *parts])

    def classify(self, texts: pa.Array | pa.ChunkedArray) -> pa.Table:
        """Each text's `label`, `confidence`, and its numbers of `words` and `unknown_words`."""
        nothing = np.empty((0, len(self.labels)))
        empty = answers(nothing, Scores(nothing, np.empty(0), np.empty(0)), self.labels)
        return pa.concat_tables([empty, *(answers(*scored, self.labels) for scored in self._score(texts))])

    def _score(self, texts: pa.Array | pa.ChunkedArray) -> Iterator[tuple[np.ndarray, Scores]]:
        texts = pa.chunked_array([texts]) if isinstance(texts, pa.Array) else texts
        while len(texts):
            sizes = np.cumsum(pc.binary_length(texts[:_TEXTS_AT_ONCE]))
            count = max(int(np.searchsorted(sizes, _BYTES_AT_ONCE)), 1)
            batch, texts = texts[:count].cast(pa.large_string()).combine_chunks(), texts[count:]
            scores = self._scorer(batch)
            logits = [scores.logits, self._evidence.logits(batch)] if self._evidence else [scores.logits]
            yield mix(self.manifest.fusion, logits), scores


def to_arrow(texts: Iterable[str]) -> pa.Array:
    return pa.array([text.encode(errors="replace") for text in texts], pa.large_string())  # For lone surrogates.


def _load_scorer(manifest: Manifest, folder: Location) -> Callable[[pa.Array], Scores]:
    if manifest.settings.model == "iigat":
        from docsieve.classifier.iigat import IigatScorer

        return IigatScorer(folder, manifest.settings)
    from docsieve.classifier.pasig import PasigScorer

    return PasigScorer(folder, manifest.settings)


def _checked(texts: Iterable[Any]) -> pa.Array:
    if isinstance(texts, str | bytes | Mapping) or getattr(texts, "ndim", 1) != 1:
        raise DocsieveError(f"Pass a list or a column of texts, not a {type(texts).__name__}: predict([text]).")
    values = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else list(texts)
    for position, text in enumerate(values):
        if not isinstance(text, str) or not text.strip():
            raise DocsieveError(f"Text {position} is {text!r:.40}. Each text must be a string that is not blank.")
    return to_arrow(values)
