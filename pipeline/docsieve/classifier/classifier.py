"""The Python API: load a saved model and classify texts with it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from docsieve.classifier.manifest import Manifest
from docsieve.classifier.saved_model import Classified, SavedModel
from docsieve.classifier.versions import find_manifest
from docsieve.config.answering import Answering
from docsieve.config.loading import validated
from docsieve.corpus.arrays import byte_lengths, strings
from docsieve.corpus.records import is_blank
from docsieve.errors import DocsieveError
from docsieve.kernels import always_compile
from docsieve.store.location import Location

if TYPE_CHECKING:
    from docsieve.api.evaluation import Scores

_TEXTS_AT_ONCE = 4096
_BYTES_FOR_A_GPU = 128 << 10, 4 << 20
_BYTES_FOR_A_THREAD = 4 << 10, 256 << 10  # Enough to be worth one, and few enough that the kept states stay small.


@dataclass(frozen=True)
class Prediction:
    label: str | list[str]
    """A list, the most probable first, from a model that gives a text several labels."""
    confidence: float | list[float]
    """The probability of each label."""
    abstained: bool | None = None
    """With `precision`: whether the label is only a best guess."""
    words: list[str] | None = None
    """With `explain`: the words that drove it, the strongest first."""
    top_labels: list[str] | None = None
    top_confidences: list[float] | None = None
    """With `top`: the most probable labels, in that order, and their probabilities."""


class Classifier:
    """A prediction depends on the text and the model alone, not on the other texts in the call."""

    def __init__(self, manifest: Manifest, location: Location, answering: Answering) -> None:
        self.manifest, self.location, self.answering = manifest, location, answering
        self._model = SavedModel(manifest, location, answering)

    @classmethod
    def load(
        cls,
        where: str | os.PathLike[str] | Location,
        *,
        exact: bool = False,
        budget: float | None = None,
        precision: float | None = None,
        explain: bool = False,
        top: int | None = None,
        other: str | None = None,
        expect_id: str | None = None,
    ) -> Classifier:
        """From a model folder's path or URI. Needs no network for a local one. The options are `classify`'s."""
        answering = validated(
            Answering,
            {"exact": exact, "budget": budget, "precision": precision, "explain": explain, "top": top, "other": other},
        )
        model = Location.of(where)
        return cls(find_manifest(model, expect_id), model, answering)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.manifest.labels

    @property
    def takes_shortcuts(self) -> bool:
        return self._model.policy.point is not None

    def warm_up(self) -> None:
        """Do now what would otherwise delay the first texts."""
        always_compile()
        self._model.warm_up()

    def predict(self, texts: Iterable[str]) -> list[Prediction]:
        table = self.classify(_checked(texts))
        table = table.select([field.name for field in fields(Prediction) if field.name in table.column_names])
        return list(map(Prediction, *(column.to_pylist() for column in table.columns), strict=False))

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels]."""
        pieces = self._classified(_checked(texts))
        return np.concatenate([self.manifest.decision.probabilities(piece.logits) for piece in pieces])

    def evaluate(self, data: Any, **options: Any) -> Scores:
        """The scores of `docsieve evaluate` on a path or a frame. The keywords are that command's flags."""
        from docsieve.api.evaluation import evaluate

        return evaluate(self, data, **options)

    def classify(self, texts: pa.Array | pa.ChunkedArray) -> pa.Table:
        """A `Prediction`'s columns, `certainty`, `foreign`, and each text's `length` in words and `unknown_words`."""
        return pa.concat_tables([piece.table for piece in self._classified(texts)])

    def _classified(self, texts: pa.Array | pa.ChunkedArray) -> Iterator[Classified]:
        texts = texts.cast(pa.large_string())
        texts = pa.concat_arrays([strings([]), *(texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts])])
        if self._model.threaded:  # One piece is split and tokenised while the network has the other.
            threads = min(pa.cpu_count(), 2)
            size = np.clip(texts.nbytes // threads + 1, *_BYTES_FOR_A_GPU)
        else:  # Several pieces for each thread, so that they finish together.
            threads = pa.cpu_count()
            least, most = _BYTES_FOR_A_THREAD
            size = np.clip(texts.nbytes // (8 * threads - 7) + 1, most if self._model.is_cheap else least, most)
        pieces = list(_pieces(texts, int(size)))
        if min(threads, len(pieces)) == 1:
            yield from map(self._model, pieces)
        else:
            with ThreadPoolExecutor(threads) as pool:
                yield from pool.map(self._model, pieces)


def to_arrow(texts: Iterable[str]) -> pa.Array:
    """Lone surrogates become question marks."""
    return strings([text if text.isascii() else text.encode(errors="replace").decode() for text in texts])


def _pieces(texts: pa.Array, size: int) -> Iterator[pa.Array]:
    """At least one, each of about that many bytes."""
    while True:
        ends = np.cumsum(byte_lengths(texts[:_TEXTS_AT_ONCE]))
        count = max(int(np.searchsorted(ends, size)), 1)
        yield texts[:count]
        if not len(texts := texts[count:]):
            return


def _checked(texts: Iterable[Any]) -> pa.Array:
    if isinstance(texts, str | bytes | Mapping) or getattr(texts, "ndim", 1) != 1:
        raise DocsieveError(f"Pass a list or a column of texts, not a {type(texts).__name__}: predict([text]).")
    values = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else list(texts)
    for position, text in enumerate(values):
        if not isinstance(text, str) or is_blank(text):
            raise DocsieveError(f"Text {position} is {text!r:.40}. Each text must be a string that is not blank.")
    return to_arrow(values)
