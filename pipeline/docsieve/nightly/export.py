"""All predictions as one CSV or JSON Lines file, streamed in input order."""

import codecs
import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from docsieve.errors import DocsieveError
from docsieve.nightly.ledger import Ledger
from docsieve.nightly.output import EMPTY, Output
from docsieve.store.location import Location

_OPTIONAL = ("abstained", "words")
_json = json.JSONEncoder(ensure_ascii=False).encode
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]\d+(\.\d+)?$"  # Such as the label -1, which is no formula.


def export(out: Location, target: Location) -> int:
    """Write `target`, whole or not at all, in the format that its name ends in. Returns the number of rows."""
    write = {"csv": _write_csv, "jsonl": _write_lines, "ndjson": _write_lines}.get(target.name.lower().split(".")[-1])
    if write is None or target.is_dir():
        raise DocsieveError(f"Cannot export to {target}. Name a file that ends in .csv or .jsonl.")
    output = Output(out)
    if not (output.predictions / EMPTY).exists():
        raise DocsieveError(f"{out} holds no predictions. Name the folder that `docsieve classify --out` wrote.")
    ledger = Ledger.read(output)
    sources = sorted(ledger.entries)
    if str(target) in sources or target.parent in (output.predictions, output.rejected):
        raise DocsieveError(f"Exporting to {target} would damage an input or the results. Choose another path.")
    schema = (output.predictions / EMPTY).read_table().drop_columns(_unused(ledger)).schema
    rows = 0

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        for source in sources:
            with output.published(source).predictions.open() as stream:
                for batch in pq.ParquetFile(stream, pre_buffer=False).iter_batches(8192, columns=schema.names):
                    rows += len(batch)
                    yield batch

    with target.writing() as stream:
        write(stream, schema, batches())
    return rows


def _unused(ledger: Ledger) -> list[str]:
    """The optional columns that no result has. One row of each setup's results shows which it fills."""
    records = (entry.record for entry in ledger.entries.values())
    unused = list(_OPTIONAL)
    for source in {record.origin.setup: record.origin.source for record in records if record.predicted}.values():
        with ledger.output.published(source).predictions.open() as stream:
            first = next(pq.ParquetFile(stream, pre_buffer=False).iter_batches(1, columns=_OPTIONAL))
        unused = [name for name in unused if first[name].null_count]
    return unused


def _write_csv(stream: pa.NativeFile, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    stream.write(codecs.BOM_UTF8)  # Without it, Excel assumes a legacy encoding.
    names = _as_text(pa.array(schema.names)).to_pylist()
    types = (pa.string() if pa.types.is_list(kind) else kind for kind in schema.types)
    with csv.CSVWriter(stream, pa.schema(zip(names, types, strict=True))) as writer:
        for batch in batches:
            writer.write(pa.record_batch([_as_text(column) for column in batch.columns], names))


def _as_text(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula. A list becomes JSON."""
    if pa.types.is_list(cells.type):
        return pa.array([None if own is None else _json(own) for own in _rounded(cells).to_pylist()], pa.string())
    if cells.type not in (pa.string(), pa.large_string()):
        return cells
    return pc.if_else(
        pc.match_substring_regex(cells, _NUMBER), cells, pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    )


def _write_lines(stream: pa.NativeFile, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    for batch in batches:
        rows = pa.record_batch([_rounded(column) for column in batch.columns], schema.names).to_pylist()
        stream.write("".join(_json(row) + "\n" for row in rows).encode())


def _rounded(cells: pa.Array) -> pa.Array:
    """Confidences as the doubles that print with a float's digits."""
    if cells.type == pa.list_(pa.float32()):
        return pa.ListArray.from_arrays(cells.offsets, _rounded(cells.values))
    return pc.round(cells.cast(pa.float64()), 7) if cells.type == pa.float32() else cells
