"""What the reader asks of a format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from docsieve.config.reading import ReadSettings
from docsieve.corpus.columns import Columns
from docsieve.corpus.files import InputFile


@dataclass(frozen=True)
class Request:
    file: InputFile
    format: str | None
    """Its name in `FORMATS`. None when neither the file's name nor `--format` gives one."""
    settings: ReadSettings
    columns: Columns
    """Those that will be used. A format may leave the others unread, unless `columns.keep_all`."""
    offset: int = 0
    """Where to start and, with `stop`, where to end: 0 and None, or offsets that the format's `cuts` gave."""
    stop: int | None = None


def even_cuts(blocks: Iterable[tuple[int, int, int]], part_bytes: int) -> Iterator[tuple[int, int]]:
    """A format's `cuts`, from the offset, number of rows and size of each block at which reading can start."""
    row, size = 1, 0
    for offset, rows, block_bytes in blocks:
        if size >= part_bytes and rows:
            yield offset, row
            size = 0
        row, size = row + rows, size + block_bytes
