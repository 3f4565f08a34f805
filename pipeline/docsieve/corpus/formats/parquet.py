"""Parquet, a few rows at a time however large its row groups are."""

import json
from collections.abc import Generator
from itertools import repeat
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.corpus.columns import Columns
from docsieve.corpus.files import InputFile
from docsieve.corpus.records import FileError, Record, check_expansion

_STEP_BYTES = 4 << 20
_STEP_ROWS = 64  # Sizes in the footer are averages, and say nothing of a run of very long texts.


def row_groups(file: InputFile) -> list[tuple[int, int]]:
    """Each row group's number of rows, and its size before compression."""
    with file.location.open() as stream:
        footer = pq.read_metadata(stream)
    groups = map(footer.row_group, range(footer.num_row_groups))
    return [(group.num_rows, group.total_byte_size) for group in groups]


def read_parquet(file: InputFile, columns: Columns, first_group: int) -> Generator[Record]:
    with file.location.open() as stream:
        # Without a buffer size, Arrow loads a whole column chunk at once.
        parquet = pq.ParquetFile(stream, buffer_size=min(file.size, _STEP_BYTES), pre_buffer=False)
        if not parquet.metadata.num_rows:
            return
        schema = parquet.schema_arrow
        names = [None if at is None else schema.names[at] for at in columns.require(schema.names)]
        for column, name in zip(columns.wanted, names, strict=True):
            if name is not None and pa.types.is_nested(kind := schema.field(name).type):
                if column.is_label and pa.types.is_nested(getattr(kind, "value_type", kind)):
                    raise columns.nested_labels()
                if column in columns.texts:
                    raise FileError(f'The column "{name}" of {file.source} holds {kind}, not text. See --text-column.')
        present = list({name: None for name in names if name is not None})
        for index in range(first_group, parquet.num_row_groups):
            group = parquet.metadata.row_group(index)
            check_expansion(file.source, file.size, group.total_byte_size)
            step = max(1, min(_STEP_ROWS, _STEP_BYTES * group.num_rows // max(1, group.total_byte_size)))
            for batch in parquet.iter_batches(step, [index], present, use_threads=False):
                values = [
                    repeat(None)
                    if name is None
                    else _strings(_as_labels(batch[name]) if column.is_label else batch[name])
                    for column, name in zip(columns.wanted, names, strict=True)
                ]
                yield from map(list, zip(*values, strict=False))


def _as_labels(array: pa.Array) -> pa.Array:
    """Lists of anything as lists of strings."""
    return array.cast(pa.large_list(pa.large_string())) if pa.types.is_nested(array.type) else array


def _strings(array: pa.Array) -> list[str | None]:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_temporal(array.type):
        array = array.cast(pa.string())  # Python has no nanoseconds.
    elif pa.types.is_float32(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # Or 0.1 would be 0.10000000149011612.
    try:
        values = array.to_pylist()
    except UnicodeDecodeError:
        values = array.cast(pa.large_binary()).to_pylist()
    return [value if value is None or type(value) is str else _as_string(value) for value in values]


def _as_string(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float):  # pandas turns integers into floats when one is missing.
        return None if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
