"""All predictions as one CSV or JSON Lines file, streamed in input order."""

import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.corpus.spreadsheet import as_printed, write_csv
from docsieve.errors import DocsieveError
from docsieve.nightly.ledger import Ledger
from docsieve.nightly.output import EMPTY, Output
from docsieve.store.location import Location

_OPTIONAL = ("abstained", "words")
_json = json.JSONEncoder(ensure_ascii=False).encode


def export(out: Location, target: Location) -> int:
    """Write `target`, whole or not at all, in the format that its name ends in. Returns the number of rows."""
    write = {"csv": write_csv, "jsonl": _write_lines, "ndjson": _write_lines}.get(target.name.lower().split(".")[-1])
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


def _write_lines(stream: pa.NativeFile, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    for batch in batches:
        rows = pa.record_batch([as_printed(column) for column in batch.columns], schema.names).to_pylist()
        stream.write("".join(_json(row) + "\n" for row in rows).encode())
