"""From a format's records, under the file's own names and types, to the wanted columns as Arrow strings."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus import arrays, kept
from docsieve.corpus.cells import as_label, as_string, cast_to_strings, python_values
from docsieve.corpus.columns import LABEL, TEXT, Column, Columns
from docsieve.corpus.exports import flatten, has_annotations
from docsieve.corpus.lines import ENCODING_FIX, UNDECODED
from docsieve.corpus.records import Broken, FileError, Record, Thinned

_RUN_ROWS = 1024
_RUN_CHARACTERS = 4 << 20


@dataclass
class Rows:
    """Consecutive row numbers of one file."""

    count: int
    cells: dict[Column, pa.LargeStringArray] = field(default_factory=dict)
    faults: dict[int, str | None] = field(default_factory=dict)
    """By position, why a row is rejected. None where there is no row."""
    kept: pa.Table | None = None


def to_rows(records: Iterable[Record], columns: Columns) -> Iterator[Rows]:
    run = _Run(columns)
    for record in records:
        if isinstance(record, pa.RecordBatch):
            yield from run.flush()
            yield _from_arrow(record, columns)
        elif isinstance(record, Thinned):
            yield from run.flush()
            rows = _from_arrow(record.batch, columns)
            rows.faults |= dict.fromkeys(record.deleted)
            yield rows
        elif run.add(record):
            yield from run.flush()
    yield from run.flush()


class _Run:
    """Gathers the rows that come one at a time."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._keys_among = lru_cache(256)(self._keys)
        self._defaults = [columns.in_path.get(column) for column in columns.wanted]
        self._clear()

    def _clear(self) -> None:
        self._values: list[list[Any]] = []
        self._objects: list[dict[str, Any]] = []
        self._faults: dict[int, str | None] = {}
        self._characters = 0

    def _keys(self, names: tuple[str, ...]) -> tuple[list[str | None], bool]:
        """The key of each wanted column, and whether nested values must be looked into."""
        columns, found = self._columns, self._columns.find(names)
        nested = bool(columns.missing(names) or (columns.labels and has_annotations(names)))
        return [found.get(column) for column in columns.wanted], nested

    def add(self, record: dict[str, Any] | Broken | None) -> bool:
        """True when it is time to `flush`."""
        if isinstance(record, dict):
            keys, nested = self._keys_among(tuple(record))
            row = flatten(record, self._columns) if nested else record
            keys = self._keys_among(tuple(row))[0] if nested else keys
            values = [default if key is None else row[key] for key, default in zip(keys, self._defaults, strict=True)]
            held = record.values() if self._columns.keep_all else values
            self._characters += sum([len(value) if type(value) is str else _size(value) for value in held])
        else:
            self._faults[len(self._values)] = record.reason if record else None
            values = [record.id if record else None] + [None] * (len(self._defaults) - 1)
        self._values.append(values)
        if self._columns.keep_all:
            self._objects.append(record if isinstance(record, dict) else {})
        return len(self._values) >= _RUN_ROWS or self._characters >= _RUN_CHARACTERS

    def flush(self) -> Iterator[Rows]:
        if not self._values:
            return
        rows = Rows(len(self._values), faults=self._faults)
        for column, values in zip(self._columns.wanted, zip(*self._values, strict=True), strict=True):
            rows.cells[column] = _strings(values, column, rows.faults)
        if self._columns.keep_all:
            rows.kept = kept.from_objects(self._objects)
        self._clear()
        yield rows


def _size(value: Any) -> int:
    try:
        return len(repr(value)) if isinstance(value, list | dict) else 0
    except RecursionError:
        return _RUN_CHARACTERS


def _from_arrow(batch: pa.RecordBatch, columns: Columns) -> Rows:
    rows = Rows(len(batch), kept=pa.table(batch.columns, batch.schema.names) if columns.keep_all else None)
    found = columns.require(batch.schema.names)
    batch = _with_class_names(batch, columns)
    for column in columns.wanted:
        if column not in found:
            rows.cells[column] = arrays.repeated(columns.in_path.get(column), rows.count)
            continue
        array = batch[found[column]]
        if column.flag == TEXT and pa.types.is_nested(array.type):
            raise FileError(f'The column "{column.name}" of {columns.source} holds lists or objects. See {TEXT}.')
        cast = cast_to_strings(array)
        rows.cells[column] = _strings(python_values(array), column, rows.faults) if cast is None else cast
    return rows


def _strings(values: Sequence[Any], column: Column, faults: dict[int, str | None]) -> pa.LargeStringArray:
    """Notes in `faults` the rows whose value is not text."""
    if not set(map(type, values)) <= {str, type(None)}:
        if column.flag == TEXT:
            for at in (at for at, value in enumerate(values) if isinstance(value, list | dict)):
                faults.setdefault(at, "the text is a list or an object")
        values = list(map(as_label if column.flag == LABEL else as_string, values))
    try:
        return arrays.strings(values)
    except UnicodeEncodeError:
        valid = [value and value.encode(errors="replace").decode() for value in values]
    for at in (at for at, value in enumerate(values) if value != valid[at] and column.flag):
        if UNDECODED in values[at]:
            faults.setdefault(at, f"some bytes are not valid text; if the file is not UTF-8, {ENCODING_FIX}")
        else:
            faults.setdefault(at, "an escape gives half of a character (a lone surrogate)")
    return arrays.strings(valid)


def _with_class_names(batch: pa.RecordBatch, columns: Columns) -> pa.RecordBatch:
    """Hugging Face stores a `ClassLabel` as a number, with -1 for no label, and the names in the schema's metadata."""
    name = columns.find(batch.schema.names).get(columns.labels[0]) if len(columns.labels) == 1 else None
    classes = _class_names((batch.schema.metadata or {}).get(b"huggingface"), name) if name else None
    if not classes:
        return batch
    array = batch[name]
    items = array.values if hasattr(array.type, "value_type") else array
    if not pa.types.is_integer(items.type):
        return batch
    none = arrays.integers(np.array([-1]))[0]
    items = items.cast(pa.int64())
    named = classes.take(pc.if_else(pc.equal(items, none), pa.nulls(len(items), pa.int64()), items))
    if hasattr(array, "offsets"):
        lists = pa.LargeListArray.from_arrays(array.offsets.cast(pa.int64()), named)
        array = pc.if_else(array.is_null(), pa.nulls(len(lists), lists.type), lists)
    elif not pa.types.is_nested(array.type):
        array = named
    return batch.set_column(batch.schema.get_field_index(name), name, array)


@lru_cache(8)
def _class_names(metadata: bytes | None, column: str) -> pa.LargeStringArray | None:
    try:
        feature = json.loads(metadata or "{}")["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return arrays.strings(list(map(str, feature["names"])))
    except ValueError, LookupError, TypeError, AttributeError:
        return None
