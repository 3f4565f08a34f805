"""Plain text, which has no columns: one text per line, one per file, or fastText's lines with their labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus import arrays
from docsieve.corpus.columns import LABEL
from docsieve.corpus.lines import decode, open_lines
from docsieve.corpus.records import MAX_TEXT_BYTES, FileError, MissingColumn, Record, Thinned, UnknownFormat
from docsieve.corpus.request import Request, even_cuts

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?:[ \t]+, |[ \t]*)")  # fastText's own scripts add a comma.


def read(request: Request) -> Iterator[Record]:
    request = replace(request, format=request.format or _by_name(request))
    with open_lines(request.file, request.settings.encoding) as lines:
        if request.offset:
            lines.seek(request.offset)
        blocks = lines.blocks(request.stop)
        if request.format == "fasttext" or (not request.settings.format and _is_fasttext(lines.head)):
            yield from (_fasttext_row(line, request) if line else None for block in blocks for line in _split(block))
            return
        label, name = _folder_label(request), _text_column(request)
        if request.format == "documents":
            text = decode(lines.read(2 * MAX_TEXT_BYTES + 8))  # Over the limit even if every line ending shrinks.
            yield label | {name: text.replace("\r\n", "\n").removesuffix("\n")}
            return
        for number, block in enumerate(blocks):
            # With one line, it makes no difference which kind of file it is.
            if not request.format and any(_split(block)[0 if number else 1 :]):
                raise FileError(
                    f"{request.file.source} has several lines. Pass --format documents if each text file is one "
                    "document, or --format lines if each line is."
                )
            if not request.columns.missing([name]) and (rows := parse_clean(block, name)):
                yield rows
            else:
                yield from (label | {name: line} if line else None for line in _split(block))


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


def _split(block: bytes) -> list[str]:
    """An empty line is no row, but it keeps its number, so that rows are line numbers."""
    return [line.rstrip("\r") for line in decode(block).removesuffix("\n").split("\n")]


def parse_clean(block: bytes, name: str) -> Thinned | None:
    """`_split`, for a block that is valid UTF-8."""
    content = np.frombuffer(block, np.uint8)
    try:
        texts = pc.ascii_rtrim(arrays.slices(content, arrays.line_offsets(content)).cast(pa.large_string()), "\r\n")
    except pa.ArrowInvalid:
        return None
    return Thinned(pa.record_batch([texts], [name]), np.flatnonzero(arrays.byte_lengths(texts) == 0).tolist())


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
