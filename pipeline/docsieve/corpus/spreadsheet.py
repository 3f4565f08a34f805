"""CSV that is safe to open in a spreadsheet: no cell is run as a formula."""

import codecs
import json
import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from docsieve.corpus.arrays import strings

_FORMULA = r"(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]\d+(\.\d+)?$"  # Such as the label -1, which is no formula.
_GUARD = re.compile(f"^'(?={_FORMULA})")


def write_csv(stream: pa.NativeFile, schema: pa.Schema, batches: Iterable[pa.RecordBatch | pa.Table]) -> None:
    """A cell that a spreadsheet would run gets an apostrophe in front. A list becomes JSON."""
    stream.write(codecs.BOM_UTF8)  # Without it, Excel assumes a legacy encoding.
    names = _guarded(strings(schema.names)).to_pylist()
    types = (pa.string() if pa.types.is_list(kind) else kind for kind in schema.types)
    with csv.CSVWriter(stream, pa.schema(zip(names, types, strict=True))) as writer:
        for batch in batches:
            writer.write(pa.Table.from_arrays([_guarded(column) for column in batch.columns], names))


def unguarded(cell: str) -> str:
    """A cell of `write_csv` without the apostrophe that it was given."""
    return _GUARD.sub("", cell)


def as_printed(cells: pa.Array) -> pa.Array:
    """Single-precision numbers as the doubles with the same digits. Otherwise 0.1 prints as 0.10000000149011612."""
    if cells.type == pa.list_(pa.float32()):
        return cells.cast(pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return cells.cast(pa.string()).cast(pa.float64()) if cells.type == pa.float32() else cells


def _guarded(cells: pa.Array) -> pa.Array:
    if pa.types.is_list(cells.type):
        lists = as_printed(cells).to_pylist()
        return strings([None if own is None else json.dumps(own, ensure_ascii=False) for own in lists]).cast(
            pa.string()
        )
    if cells.type not in (pa.string(), pa.large_string()):
        return cells
    guarded = pc.replace_substring_regex(cells, f"^{_FORMULA}", r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, guarded)
