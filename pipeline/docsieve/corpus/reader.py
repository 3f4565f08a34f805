"""The one reader: any part of any input file, as Arrow batches that say where each row came from."""

import lzma
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from zipfile import BadZipFile

import pyarrow as pa

from docsieve.config.reading import ReadSettings
from docsieve.corpus.batches import DOCUMENTS, Batch, to_batches
from docsieve.corpus.columns import Columns
from docsieve.corpus.files import InputFile
from docsieve.corpus.formats import FORMATS, UNNAMED
from docsieve.corpus.lines import ENCODING_FIX
from docsieve.corpus.records import FileError
from docsieve.corpus.request import Request
from docsieve.corpus.rows import to_rows
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store.outages import is_temporary

__all__ = ["Batch", "FileError", "Part", "read_part", "split_file"]


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a file that can be read without those before them."""

    file: InputFile
    index: int = 0
    offset: int = 0
    """A Parquet row group's number, or a position in a text file."""
    first_row: int = 1
    rows: int | None = None
    """How many row numbers it covers. None for the last part."""
    stop: int | None = None
    """The next part's offset."""


def split_file(file: InputFile, settings: ReadSettings, part_bytes: int) -> list[Part]:
    """Parts of about `part_bytes`. A smaller file is not opened; a larger text file is scanned once."""
    parts = [Part(file)]
    if file.size <= part_bytes:
        return parts
    name, module = _format_of(file, settings)
    if hasattr(module, "cuts"):
        with _failing_as(file):
            for offset, row in module.cuts(Request(file, name, settings, Columns.of(file, settings)), part_bytes):
                parts[-1] = replace(parts[-1], rows=row - parts[-1].first_row, stop=offset)
                parts.append(Part(file, len(parts), offset, row))
    return parts


def read_part(
    part: Part,
    settings: ReadSettings,
    *,
    labelled: bool = False,
    keep: Sequence[str] = (),
    keep_all: bool = False,
    batch_rows: int | None = None,
) -> Iterator[Batch]:
    """The part's rows in order, in the same batches every time.

    Raises `FileError`, or `TemporaryError` if the store is busy, perhaps after some batches.
    """
    file = part.file
    columns = Columns.of(file, settings, labelled, _beyond_the_usual(keep, settings), keep_all)
    name, module = _format_of(file, settings)
    if not file.size:
        return
    request = Request(file, name, settings, columns, part.offset, part.stop)
    with _failing_as(file), closing(module.read(request)) as records:
        yield from to_batches(to_rows(records, columns), columns, part.first_row, batch_rows)


def _beyond_the_usual(keep: Sequence[str], settings: ReadSettings) -> list[str]:
    """The kept columns that a batch does not have anyway."""
    usual = {"id": settings.id_column in (None, "id"), "text": settings.text_columns == ("text",)}
    for name in keep:
        if name in DOCUMENTS.names and not usual.get(name):
            raise DocsieveError(f'Cannot keep the column "{name}": docsieve has its own of that name. Rename it.')
    return [name for name in keep if name not in usual]


def _format_of(file: InputFile, settings: ReadSettings) -> tuple[str | None, ModuleType]:
    if settings.format not in (None, *FORMATS):
        raise DocsieveError(f'There is no format "{settings.format}". The formats are: {", ".join(FORMATS)}.')
    name = file.format or settings.format
    return name, import_module((file.read_by or (FORMATS[name] if name else UNNAMED)).module)


@contextmanager
def _failing_as(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise FileError(f"Cannot decode {file.source}. Check the file, and {ENCODING_FIX}.") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error, BadZipFile, pa.ArrowException) as error:
        cause = str(error).strip().rstrip(".")
        if is_temporary(error):
            raise TemporaryError(f"Cannot read {file.source} just now: {cause}. Try again later.") from error
        hint = "" if getattr(error, "errno", None) else " It may be cut short, damaged or still being written."
        raise FileError(f"Cannot read {file.source}: {cause}.{hint}") from error
