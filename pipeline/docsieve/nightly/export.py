"""The formats of `docsieve export`: how each is written, and how to know a file that was written so."""

import codecs
import json
import math
from base64 import b64encode
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.corpus.kept import conform
from docsieve.corpus.spreadsheet import as_printed, write_csv
from docsieve.nightly.columns import PREDICTIONS, TOP
from docsieve.nightly.results import FOOTER_KEY, GroupWriter

OPTIONAL = ("abstained", "words")
"""An export leaves these columns out where no row has them."""

_PARQUET_NOTE = "export"
_FIRST_LINE_BYTES = 64 << 20
_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class ExportFormat(NamedTuple):
    write: Callable[[pa.NativeFile, pa.Schema, Iterable[pa.Table]], None]
    is_export: Callable[[pa.NativeFile], bool]
    """May also raise ValueError for a file that is none."""


def _write_csv(stream: pa.NativeFile, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    def is_flat(field: pa.Field) -> bool:
        plain = pa.types.is_primitive(field.type) or pa.types.is_decimal(field.type)
        return field.name in PREDICTIONS.names + TOP.names or (plain and field.type != pa.float16())

    flat = pa.schema(field if is_flat(field) else field.with_type(pa.string()) for field in schema)
    write_csv(stream, flat, (conform(table, flat) for table in tables))


def _is_csv_export(stream: pa.NativeFile) -> bool:
    """A spreadsheet or a script that saves it again does not quote the header in this way."""
    header = stream.read(200).removeprefix(codecs.BOM_UTF8).partition(b"\n")[0].split(b",")
    return _are_our_columns(name[1:-1].decode() for name in header if name.startswith(b'"') and name.isascii())


def _write_lines(stream: pa.NativeFile, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    for table in tables:
        rows = zip(*(_json_values(table[name], name) for name in schema.names), strict=True)
        stream.write("".join(_json(dict(zip(schema.names, row, strict=True))) + "\n" for row in rows).encode())


def _json_values(column: pa.ChunkedArray, name: str) -> list[Any]:
    """What JSON has no type for, such as a time or a decimal, becomes a string."""
    values = as_printed(column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()
    return values if name in PREDICTIONS.names or column.type == pa.string() else list(map(_json_value, values))


def _json_value(value: Any) -> Any:
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | str() | int():
            return value
        case list() | tuple():
            return list(map(_json_value, value))
        case dict():
            return {name: _json_value(own) for name, own in value.items()}
        case bytes():
            return b64encode(value).decode()
    return str(value)


def _is_lines_export(stream: pa.NativeFile) -> bool:
    first = json.loads(stream.read(min(stream.size(), _FIRST_LINE_BYTES)).partition(b"\n")[0])
    return isinstance(first, dict) and _are_our_columns(first)


def _write_parquet(stream: pa.NativeFile, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with GroupWriter(stream, schema) as writer:
        for table in tables:
            writer.add(table)
        writer.note = _PARQUET_NOTE


def _is_parquet_export(stream: pa.NativeFile) -> bool:
    return bool((pq.read_metadata(stream).metadata or {}).get(FOOTER_KEY) == _PARQUET_NOTE.encode())


def _are_our_columns(names: Iterable[str]) -> bool:
    ours = [name for name in PREDICTIONS.names if name not in OPTIONAL]
    return [name for name in names if name not in OPTIONAL][: len(ours)] == ours


EXPORT_FORMATS = {
    "csv": ExportFormat(_write_csv, _is_csv_export),
    **dict.fromkeys(("jsonl", "ndjson"), ExportFormat(_write_lines, _is_lines_export)),
    "parquet": ExportFormat(_write_parquet, _is_parquet_export),
}
"""By the ending of a file's name."""
