"""The callable for users' own `map_batches`."""

import os
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from docsieve.classifier.classifier import Classifier, to_arrow
from docsieve.corpus.columns import plain
from docsieve.corpus.records import is_blank, join_texts
from docsieve.errors import DocsieveError


class BatchClassifier:
    """Adds a prediction and its confidence to each row of an Arrow, pandas or NumPy batch.

        dataset.map_batches(BatchClassifier, fn_constructor_args=[model], batch_format="pyarrow")

    No row is dropped: one without text gets nulls.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        text_columns: str | Sequence[str] | None = None,
        output_columns: tuple[str, str] = ("prediction", "confidence"),
        **options: Any,
    ) -> None:
        """`options` are those of `Classifier.load`. `precision`, `explain` and `top` each add their columns."""
        self._classifier = Classifier.load(model, **options)
        columns = text_columns or self._classifier.manifest.reading.text_columns
        self._columns = [columns] if isinstance(columns, str) else columns
        self._outputs = dict(zip(output_columns, ("label", "confidence"), strict=True))
        optional = {"abstained": "precision", "words": "explain", "top_labels": "top", "top_confidences": "top"}
        self._outputs |= {name: name for name, option in optional.items() if options.get(option)}

    def __call__(self, batch: Any) -> Any:
        batch = pa.table(batch) if isinstance(batch, pa.RecordBatch) else batch
        names = batch.column_names if isinstance(batch, pa.Table) else list(batch)
        if taken := set(self._outputs) & set(names):
            raise DocsieveError(f"The batch already has a column {min(taken)!r}. Pass other names as output_columns.")
        columns = [_strings(batch[_find(name, names)]) for name in self._columns]
        texts = list(map(join_texts, zip(*columns, strict=True)))
        blank = np.array([is_blank(text) for text in texts], bool)
        classified = self._classifier.classify(to_arrow(compress(texts, ~blank)))
        rows = pa.array(np.cumsum(~blank) - 1, mask=blank)
        added = {name: classified[column].take(rows) for name, column in self._outputs.items()}
        if isinstance(batch, pa.Table):
            return pa.table([*batch.columns, *added.values()], [*names, *added])
        arrays = {name: column.to_numpy() for name, column in added.items()}
        return {**batch, **arrays} if isinstance(batch, Mapping) else batch.assign(**arrays)


def _find(wanted: str, names: Sequence[str]) -> str:
    found = [wanted] if wanted in names else [name for name in names if plain(name) == plain(wanted)]
    if len(found) != 1:
        raise DocsieveError(f"The batch has no column {wanted!r}. It has: {', '.join(names)}. Pass text_columns.")
    return found[0]


def _strings(column: Any) -> list[str | None]:
    values = column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)
    return list(values.cast(pa.large_string()).to_pylist())
