"""The one reader: any part of any input file, as Arrow batches that say where each row came from."""

import lzma
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from docsieve.config.reading import Format, ReadSettings
from docsieve.corpus.batches import DOCUMENTS, Batch, to_batches
from docsieve.corpus.columns import Columns
from docsieve.corpus.files import InputFile
from docsieve.corpus.formats.delimited import read_delimited
from docsieve.corpus.formats.jsonl import check_jsonl, json_lines, read_jsonl
from docsieve.corpus.formats.parquet import read_parquet, row_groups
from docsieve.corpus.formats.textfiles import read_document, read_lines, read_only_line
from docsieve.corpus.lines import ENCODING_FIX, Lines, open_lines
from docsieve.corpus.records import FileError, Record
from docsieve.errors import DocsieveError

__all__ = ["Batch", "FileError", "Part", "read_part", "split_file"]


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a file that can be read without those before them."""

    file: InputFile
    index: int = 0
    offset: int = 0
    """A Parquet row group's number, or a position in a text file. The latter can exceed 64 bits."""
    first_row: int = 1
    rows: int | None = None
    """How many row numbers it covers. None for the last part."""


def split_file(file: InputFile, settings: ReadSettings, part_bytes: int) -> list[Part]:
    """Parts of about `part_bytes`. A smaller file is not opened; a larger text file is scanned once.

    A compressed file, like a Parquet row group, can only be read from its start, and so is never divided.
    """
    parts = [Part(file)]
    if file.size <= part_bytes or file.compression:
        return parts
    with _failing_as(file):
        for offset, row in _cuts(file, settings, part_bytes):
            parts[-1] = replace(parts[-1], rows=row - parts[-1].first_row)
            parts.append(Part(file, len(parts), offset, row))
    return parts


def read_part(
    part: Part, settings: ReadSettings, *, labelled: bool = False, keep: Sequence[str] = ()
) -> Iterator[Batch]:
    """The part's rows in order, in the same batches every time. Raises `FileError`, perhaps after some batches."""
    file = part.file
    columns = Columns.of(file.source, settings, labelled, _beyond_the_usual(keep, settings))
    if not file.size:
        return
    kind = _format_of(file, settings, labelled)
    with _failing_as(file):
        if kind == "parquet":
            with closing(read_parquet(file, columns, part.offset)) as rows:
                yield from to_batches(islice(rows, part.rows), columns, part.first_row)
            return
        with _open_records(file, kind, settings, columns, part.offset) as (_, records):
            yield from to_batches(islice(records, part.rows), columns, part.first_row)


def _beyond_the_usual(keep: Sequence[str], settings: ReadSettings) -> list[str]:
    """The kept columns that a batch does not have anyway."""
    usual = {"id": settings.id_column in (None, "id"), "text": settings.text_columns == ("text",)}
    for name in keep:
        if name in DOCUMENTS.names and not usual.get(name):
            raise DocsieveError(f'Cannot keep the column "{name}": docsieve has its own of that name. Rename it.')
    return [name for name in keep if name not in usual]


def _format_of(file: InputFile, settings: ReadSettings, labelled: bool) -> Format | None:
    """None for a `.txt` file that may as well be one document as one text per line."""
    if kind := file.format or settings.format:
        if kind == "parquet" and file.compression:
            raise FileError(f"{file.source} is Parquet inside {file.compression}. Decompress it first.")
        return kind
    # Corpora in class folders often have numbers for file names.
    if labelled and file.folder and (file.suffix in ("txt", "") or file.suffix.isdigit()):
        return "documents"
    if file.suffix == "txt":
        return "lines" if file.alone else None
    raise FileError(
        f"Cannot tell the format of {file.source} from its name. Save it as Parquet, CSV, TSV, JSON Lines or .txt, "
        "say which it is with --format, or leave it out with --exclude."
    )


def _cuts(file: InputFile, settings: ReadSettings, part_bytes: int) -> Iterator[tuple[int, int]]:
    """The offset and the first row of each part but the first."""
    kind = file.format or settings.format or ("lines" if file.alone and file.suffix == "txt" else None)
    if kind == "parquet":
        row, size = 1, 0
        for index, (rows, group_bytes) in enumerate(row_groups(file)):
            if size >= part_bytes:
                yield index, row
                size = 0
            row, size = row + rows, size + group_bytes
    elif kind not in (None, "documents"):
        with _open_records(file, kind, settings, Columns.of(file.source, settings), 0) as (lines, records):
            start, cut = 0, None
            # Only CSV has to be parsed to find where its rows end.
            countable: Iterator[object] = json_lines(lines) if kind == "jsonl" else records
            for row, _ in enumerate(countable, 1):
                if cut is not None:  # Only now is it known that a row follows the cut.
                    yield cut, row
                    cut = None
                if lines.characters - start >= part_bytes and not lines.returned:
                    start, cut = lines.characters, lines.tell()


@contextmanager
def _open_records(
    file: InputFile, kind: Format | None, settings: ReadSettings, columns: Columns, offset: int
) -> Iterator[tuple[Lines, Iterator[Record]]]:
    with open_lines(file, settings.encoding, any_ending=kind in ("csv", "tsv")) as lines:
        if kind in ("csv", "tsv"):
            records = read_delimited(lines, columns, "," if kind == "csv" else "\t")
        elif kind == "jsonl":
            if not offset:
                check_jsonl(lines, columns)
            records = read_jsonl(lines, columns)
        else:
            read = {"lines": read_lines, "documents": read_document, None: read_only_line}[kind]
            records = read(lines, columns, file.folder)
        if offset:
            lines.seek(offset)
        yield lines, records


@contextmanager
def _failing_as(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise FileError(f"Cannot decode {file.source} ({error}). Check the file, and {ENCODING_FIX}.") from error
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
        cause = str(error).strip().rstrip(".")
        hint = "" if getattr(error, "errno", None) else " It may be cut short, damaged or still being written."
        raise FileError(f"Cannot read {file.source}: {cause}.{hint}") from error
