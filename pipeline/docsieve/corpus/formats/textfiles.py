"""Plain text, which has no columns: one text per line, or one per file. The label is the folder's name."""

from collections.abc import Iterator

from docsieve.corpus.columns import Columns
from docsieve.corpus.lines import Lines
from docsieve.corpus.records import MAX_TEXT_BYTES, FileError, Record


def read_lines(lines: Lines, columns: Columns, folder: str | None) -> Iterator[Record]:
    """An empty line is no row, but it keeps its number, so that rows are line numbers."""
    others = _other_values(columns, folder)
    for line in lines:
        text = line.rstrip("\r\n")
        yield [None, text, *others] if text else None


def read_document(lines: Lines, columns: Columns, folder: str | None) -> Iterator[Record]:
    others = _other_values(columns, folder)
    text = lines.read(2 * MAX_TEXT_BYTES)  # Enough to be over the limit even when every line ending shrinks.
    yield [None, text.replace("\r\n", "\n").removesuffix("\n"), *others]


def read_only_line(lines: Lines, columns: Columns, folder: str | None) -> Iterator[Record]:
    """For a file that may be either kind. With one line, that makes no difference."""
    for number, record in enumerate(read_lines(lines, columns, folder)):
        if record and number:
            raise FileError(
                f"{columns.source} has several lines. Pass --format documents if each text file is one document, "
                "or --format lines if each line is."
            )
        yield record


def _other_values(columns: Columns, folder: str | None) -> list[str | None]:
    if folder is None and any(column.is_label for column in columns.wanted):
        raise FileError(
            f"{columns.source} has no labels. Put text files in one folder per class and name the folder that holds "
            "those, or pass --format csv or --format tsv if the file has columns."
        )
    return [folder if column.is_label else None for column in columns.wanted[2:]]
