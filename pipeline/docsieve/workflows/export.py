"""All predictions as one file, streamed in input order."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from docsieve.errors import DocsieveError, TemporaryError
from docsieve.nightly.columns import union, widen
from docsieve.nightly.export import EXPORT_FORMATS, OPTIONAL, ExportFormat
from docsieve.nightly.ledger import Ledger
from docsieve.nightly.output import EMPTY, Output
from docsieve.nightly.results import read_schema, read_tables
from docsieve.store.digests import file_digest
from docsieve.store.location import Location


def export(out: Location, target: Location) -> int:
    """Write `target`, whole or not at all, in the format that its name ends in. Returns the number of rows."""
    output, kind = Output(out), EXPORT_FORMATS.get(target.name.lower().rpartition(".")[2])
    if kind is None or target.is_dir():
        raise DocsieveError(f"Cannot export to {target}. Name a file that ends in .csv, .jsonl or .parquet.")
    if not output.holds_results():
        raise DocsieveError(f"{out} holds no predictions. Name the folder that `docsieve classify --out` wrote.")
    ledger = Ledger.read(output)
    _refuse_to_overwrite(target, kind, ledger)
    whole = union(ledger.schemas().values() or [read_schema(output.predictions / EMPTY)])
    unused = _unused_columns(ledger)
    schema = pa.schema(field for field in whole if field.name not in unused)
    rows = 0

    def tables() -> Iterator[pa.Table]:
        nonlocal rows
        for source in sorted(ledger.entries):
            try:
                for table in read_tables(output.published(source).predictions, schema.names):
                    rows += len(table)
                    yield widen(table, schema)
            except FileNotFoundError as error:
                raise TemporaryError(f"A run has just retired some results in {out}. Export again.") from error

    note = output.export_note(target)
    with target.writing() as stream:
        kind.write(stream, schema, tables())
        with suppress(OSError):  # Whoever exports may only be allowed to read the results.
            note.remove()
    with suppress(OSError):
        note.write_bytes(file_digest(target).encode())
    return rows


def _refuse_to_overwrite(target: Location, kind: ExportFormat, ledger: Ledger) -> None:
    """Anything but an earlier export, as it was written."""
    output = ledger.output
    ours = tuple(f"{folder}/" for folder in (output.predictions, output.rejected, output.retired, output.private))
    if str(target) in ledger.entries or str(target).startswith(ours):
        raise DocsieveError(f"Exporting to {target} would damage an input or the results. Choose another path.")
    if not target.info().size:
        return
    way_out = "Choose another path, or delete it first."
    is_export = False
    with target.open() as stream, suppress(ValueError):
        is_export = kind.is_export(stream)
    if not is_export:
        raise DocsieveError(f"{target} exists, and is not an earlier export. {way_out}")
    note = output.export_note(target)
    noted = note.read_bytes() if note.info().is_file else b""
    if re.fullmatch(rb"[0-9a-f]{32}", noted) and noted.decode() != file_digest(target):
        raise DocsieveError(f"{target} has been changed since it was exported. {way_out}")


def _unused_columns(ledger: Ledger) -> list[str]:
    """The optional columns that no result has. One row of each setup's results shows which it fills."""
    records = (entry.record for entry in ledger.entries.values())
    unused = list(OPTIONAL)
    for source in {record.origin.setup: record.origin.source for record in records if record.predicted}.values():
        first = next(read_tables(ledger.output.published(source).predictions, OPTIONAL))[:1]
        unused = [name for name in unused if first[name].null_count]
    return unused
