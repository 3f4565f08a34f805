"""Every column of an input in its own type, for `--keep-all`."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus import arrays
from docsieve.corpus.cells import Number, as_string, cast_to_strings, python_values

_MAX_DEPTH, _MAX_KEYS = 8, 1000
"""Past these, an object is kept as JSON text."""
_VALUE_TYPES: list[tuple[set[type], pa.DataType]] = [
    ({bool}, pa.bool_()),
    ({int, Number}, pa.int64()),
    ({int, float}, pa.float64()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),
]
_PARTITION_TYPES = {r"0|-?[1-9][0-9]{0,17}": pa.int64(), r"[0-9]{4}-[0-9]{2}-[0-9]{2}": pa.date32()}


def from_objects(rows: Sequence[dict[str, Any]]) -> pa.Table:
    """JSON and Excel have a type for each value and none for a column. One with mixed types becomes strings."""
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({_valid(name): _column([row.get(name) for row in rows]) for name in names})


def with_partitions(table: pa.Table, partitions: dict[str, str | None], count: int) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, value in partitions.items():
        columns.setdefault(name, pa.repeat(_partition(value), count))
    return pa.table(columns)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """All of their columns, each in a type that holds all of its values, or else as strings."""
    kinds: dict[str, pa.DataType] = {}
    for schema in schemas:
        for field in schema:
            kind = _widened(kinds.get(field.name, field.type), field.type)
            kinds[field.name] = pa.string() if kind is None else kind
    return pa.schema(kinds)


def conform(table: pa.Table, schema: pa.Schema, count: int | None = None) -> pa.Table:
    """The table under a `common_schema`. `count` is its number of rows, which a table without columns has lost."""
    count = len(table) if count is None else count
    names = set(table.column_names)
    columns = [_cast(table[f.name], f.type) if f.name in names else pa.nulls(count, f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _column(values: list[Any], depth: int = 0) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds in ({list}, {dict}) and depth < _MAX_DEPTH:
        missing = arrays.booleans(np.array([value is None for value in values]))
        if kinds == {list}:
            offsets = arrays.integers(np.cumsum([0, *(len(value or ()) for value in values)])).cast(pa.int32())
            items = _column([item for value in values for item in value or ()], depth + 1)
            return pa.ListArray.from_arrays(offsets, items, mask=missing)
        keys = list(dict.fromkeys(key for value in values for key in value or ()))
        if 0 < len(keys) <= _MAX_KEYS:  # Parquet cannot store an object without keys.
            fields = [_column([value.get(key) if value else None for value in values], depth + 1) for key in keys]
            return pa.StructArray.from_arrays(fields, [_valid(str(key)) for key in keys], mask=missing)
    texts = _strings(values)
    kind = next((kind for held, kind in _VALUE_TYPES if kinds <= held), texts.type)
    if Number in kinds and kind == pa.int64() and _any_match(texts, "[.eE]"):
        kind = texts.type if _any_match(texts, "^-?[0-9]{16,}$") else pa.float64()  # A float would round that integer.
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:  # Such as an integer of more than 64 bits.
        return texts


def _any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _strings(values: list[Any]) -> pa.Array:
    return arrays.strings([text and _valid(text) for text in map(as_string, values)]).cast(pa.string())


def _valid(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


def _partition(value: str | None) -> pa.Scalar:
    if value is None:
        return pa.nulls(1)[0]
    cell = arrays.strings([value])
    for pattern, kind in _PARTITION_TYPES.items():
        if re.fullmatch(pattern, value):
            with suppress(pa.ArrowInvalid):
                return cell.cast(kind)[0]
    return cell.cast(pa.string())[0]


def _widened(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """A type to which every value of both can be cast. None if only strings will do."""
    types = pa.types
    if one == other or types.is_null(one) or types.is_null(other):
        return other if types.is_null(one) else one

    def both(*tests: Callable[[pa.DataType], bool]) -> bool:
        return all(any(test(kind) for test in tests) for kind in (one, other))

    if both(types.is_integer):
        return None if pa.uint64() in (one, other) else pa.int64()
    if both(types.is_integer, types.is_floating):
        return pa.float64()
    if both(types.is_string, types.is_large_string):
        return pa.string()
    if both(types.is_timestamp) and bool(one.tz) == bool(other.tz):
        return pa.timestamp("us", one.tz if one.tz == other.tz else "UTC")  # Nanoseconds end in the year 2262.
    if both(types.is_decimal):
        scale = max(one.scale, other.scale)
        digits = scale + max(one.precision - one.scale, other.precision - other.scale)
        return pa.decimal128(digits, scale) if digits <= 38 else None
    if both(types.is_list, types.is_large_list):
        items = _widened(one.value_type, other.value_type)
        return None if items is None else pa.list_(items)
    if both(types.is_struct):
        fields = {field.name: field.type for field in one}
        fields |= {field.name: _widened(fields.get(field.name, field.type), field.type) for field in other}
        return None if any(kind is None for kind in fields.values()) else pa.struct(fields)
    return None


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if column.type == kind:
        return column
    if kind != pa.string():
        return column.cast(options=pc.CastOptions(kind, allow_float_truncate=True, allow_time_truncate=True))
    chunks = (cast_to_strings(chunk) or _strings(python_values(chunk)) for chunk in column.chunks)
    return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)
