"""Plain text, which has no columns: one text per line, one per file, or fastText's lines with their labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docsieve.corpus.columns import LABEL
from docsieve.corpus.lines import Lines, decode, open_lines
from docsieve.corpus.records import MAX_TEXT_BYTES, FileError, MissingColumn, Record, UnknownFormat
from docsieve.corpus.request import Request, even_cuts

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?:[ \t]+, |[ \t]*)")  # fastText's own scripts add a comma.


def read(request: Request) -> Iterator[Record]:
    request = replace(request, format=request.format or _by_name(request))
    with open_lines(request.file, request.settings.encoding) as lines:
        is_told = request.settings.format is not None
        if request.format == "fasttext" or (not is_told and _is_fasttext(lines.head)):
            yield from (line and _fasttext_row(line, request) for line in _lines(lines, request))
        elif request.format == "documents":
            text = decode(lines.read(2 * MAX_TEXT_BYTES + 8))  # Over the limit even if every line ending shrinks.
            yield _folder_label(request) | {_text_column(request): text.replace("\r\n", "\n").removesuffix("\n")}
        else:
            label, name = _folder_label(request), _text_column(request)
            for number, line in enumerate(_lines(lines, request)):
                if line and number and not request.format:  # With one line, it makes no difference.
                    raise FileError(
                        f"{request.file.source} has several lines. Pass --format documents if each text file is one "
                        "document, or --format lines if each line is."
                    )
                yield None if line is None else label | {name: line}


def cuts(request: Request, part_bytes: int) -> Iterator[tuple[int, int]]:
    file = request.file
    if request.format in ("lines", "fasttext") or (not request.format and file.alone and file.suffix == "txt"):
        with open_lines(file, request.settings.encoding) as lines:
            yield from even_cuts(lines.counted_blocks(part_bytes, lambda block: block.count(b"\n")), part_bytes)


def _by_name(request: Request) -> str | None:
    """None for a `.txt` file that may as well be one document as one text per line."""
    file = request.file
    # Corpora in class folders often have numbers for file names.
    if request.columns.labels and file.folder and (file.suffix in ("txt", "") or file.suffix.isdigit()):
        return "documents"
    if file.suffix == "txt":
        return "lines" if file.alone else None
    try:
        with open_lines(file, request.settings.encoding) as lines:
            if _is_fasttext(lines.head):
                return "fasttext"
    except FileError, UnicodeError:
        pass  # It is no text at all.
    fix = "Unpack it" if file.compression == "zip" else "Save it as Parquet, CSV, JSON Lines, Excel or .txt"
    raise UnknownFormat(f"Cannot tell the format of {file.source} from its name. {fix}, or say which with --format.")


def _is_fasttext(head: str) -> bool:
    """Its first line starts with a label, or most of its first lines have one."""
    if "__label__" not in head:
        return False
    first = head.strip().split("\n", 20)[:20]
    return first[0].startswith("__label__") or 2 * sum(map(bool, map(_FASTTEXT_LABEL.search, first))) > len(first)


def _lines(lines: Lines, request: Request) -> Iterator[Any]:
    """An empty line is None: no row, but it keeps its number, so that rows are line numbers."""
    if request.offset:
        lines.seek(request.offset)
    for block in lines.blocks(request.stop):
        for line in decode(block).removesuffix("\n").split("\n"):
            yield line.rstrip("\r") or None


def _fasttext_row(line: str, request: Request) -> dict[str, Any]:
    labels = _FASTTEXT_LABEL.findall(line)
    row = {column.name or "": labels[0] if len(labels) == 1 else labels or None for column in request.columns.labels}
    return row | {_text_column(request): _FASTTEXT_LABEL.sub("", line).strip()}


def _text_column(request: Request) -> str:
    """The text goes by whatever name the settings have for it, as a model may have been trained on a table."""
    return request.settings.text_columns[0]


def _folder_label(request: Request) -> dict[str, Any]:
    file, columns = request.file, request.columns
    labels = [column for column in columns.labels if column not in columns.in_path]
    if labels and file.folder is None:
        raise MissingColumn(
            f"{file.source} has no labels. Put text files in one folder per class and name the folder that holds "
            "those, or pass --format csv or --format tsv if the file has columns.",
            LABEL,
        )
    return {column.name or "": file.folder for column in labels}
