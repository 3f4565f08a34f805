"""JSON Lines, and JSON that is one array or object.

Arrow parses each block of lines for which it is sure to give what Python's `json` would. Python parses the others, a
line at a time, so that a bad line costs only itself.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from docsieve.corpus import arrays
from docsieve.corpus.cells import Number
from docsieve.corpus.columns import Columns
from docsieve.corpus.exports import FIELD_HOLDERS, flatten, require_keys
from docsieve.corpus.lines import Lines, decode, open_lines, split_lines, suits_arrow
from docsieve.corpus.records import MAX_RECORD_BYTES, TOO_LONG, Broken, FileError, Record
from docsieve.corpus.request import Request, even_cuts

MAX_WHOLE_BYTES = 256 << 20
"""Of JSON that is not one object per line, and so has to be loaded whole."""

_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False)
_NOT_AN_OBJECT = Broken("the line is not a JSON object")
_SPACE = re.compile(r"\s*")
_ARRAY_OR_INDENTED = re.compile(r'\s*(\[\s*(\{|"|\]\s*$)|\{\s*\n\s*")')
# Arrow takes Inf and -NaN for numbers. Python does not.
_ONLY_ARROW_READS = {b"I": re.compile(rb"Inf(?<=[-:\[,\s]Inf)\s*[,\]}]"), b"N": re.compile(rb"NaN(?<=-NaN)")}


def read(request: Request) -> Iterator[Record]:
    with open_lines(request.file, request.settings.encoding) as lines:
        if _is_one_value(lines, request.columns):
            rows = _whole(lines, request.columns)
            require_keys(rows, request.columns)
            yield from rows
            return
        if request.offset:
            lines.seek(request.offset)
        else:
            with lines.looking_ahead(MAX_RECORD_BYTES) as ahead:
                require_keys(_parse_lines(ahead), request.columns)
        schema = _simple_schema(lines.head, request.columns)
        for block in lines.blocks(request.stop):
            batch = parse_clean(block, schema, request.columns) if schema else None
            yield from _parse_lines(split_lines(block)) if batch is None else [batch]


def cuts(request: Request, part_bytes: int) -> Iterator[tuple[int, int]]:
    with open_lines(request.file, request.settings.encoding) as lines:
        if lines.seekable and not _is_one_value(lines, request.columns):
            yield from even_cuts(lines.counted_blocks(part_bytes, _count_rows), part_bytes)


def _parse_lines(lines: Iterable[bytes]) -> Iterator[dict[str, Any] | Broken]:
    for line in lines:
        if len(line) > MAX_RECORD_BYTES:
            yield TOO_LONG
        elif not line.isspace():
            try:
                value = _DECODER.decode(decode(line).removeprefix("\ufeff"))  # Joined files each have their own mark.
            except ValueError, RecursionError:
                yield Broken("the line is not valid JSON")
            else:
                yield value if isinstance(value, dict) else _NOT_AN_OBJECT


def _count_rows(block: bytes) -> int:
    return _count_objects(block) or sum(
        len(line) > MAX_RECORD_BYTES or not line.isspace() for line in split_lines(block)
    )


def _count_objects(block: bytes) -> int:
    """The number of lines, if each starts with { and ends with }. Otherwise 0."""
    content = np.frombuffer(block, np.uint8)
    offsets = arrays.line_offsets(content)
    if not (content[offsets[:-1]] == ord("{")).all():
        return 0
    last = offsets[1:] - 1
    for ending in b"\n\r":
        last -= content[last] == ending
    return len(last) if (content[last] == ord("}")).all() else 0


def _simple_schema(head: str, columns: Columns) -> pa.Schema | None:
    """The wanted keys as the first rows spell and type them. None if nested values may be needed."""
    if columns.labels or columns.keep_all or any("." in (column.name or "") for column in columns.wanted):
        return None
    kinds: dict[str, pa.DataType] = {}
    first = [line.encode(errors="replace") for line in head.split("\n", 10)[:10]]
    for row in (row for row in _parse_lines(first) if isinstance(row, dict)):
        for name in columns.find(row).values():
            if row[name] is not None:
                kinds.setdefault(name, pa.int64() if type(row[name]) is Number else pa.string())
    found = {column: name for spelling in kinds for column, name in columns.find([spelling]).items()}
    names = [found.get(column, column.name) for column in columns.wanted if column not in columns.in_path]
    return pa.schema({name: kinds.get(name or "", pa.string()) for name in names})


def parse_clean(block: bytes, schema: pa.Schema, columns: Columns) -> pa.RecordBatch | None:
    """The block's rows, or None unless `_parse_lines` is sure to give the same."""
    if not suits_arrow(block) or not (count := _count_objects(block)) or b"\0" in block:
        return None
    if any(letter in block and word.search(block) for letter, word in _ONLY_ARROW_READS.items()):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    numbers = [column for column in table.columns if column.type == pa.int64()]
    has_zero = any(pc.min(pc.abs(column)).as_py() in (0, -(1 << 63)) for column in numbers)
    if len(table) != count or (has_zero and re.search(rb"-0\s*[,}]", block)):  # Arrow would drop that sign.
        return None
    # Where a key is missing, the row may spell it in another case, or have it in a nested object.
    unsure = [name for name in schema.names if table[name].null_count]
    unsure += [column.name or "" for column in columns.wanted if column.name not in schema.names]
    if unsure and _other_spellings(unsure, schema.names, bool(set(unsure) - {"id"})).search(block):
        return None
    return table.to_batches()[0] if table.column(0).num_chunks == 1 else None


def _other_spellings(names: list[str], known: list[str], nested: bool) -> re.Pattern[bytes]:
    def either(keys: list[str]) -> str:
        return "|".join(map(re.escape, keys))

    loose = either([name.strip() for name in names] + list(FIELD_HOLDERS) * nested)
    return re.compile(rf'"(?!(?:{either(known)})") *(?i:{loose}) *"\s*:'.encode(errors="replace"))


def _is_one_value(lines: Lines, columns: Columns) -> bool:
    """Whether the file is not one row per line. It consumes nothing."""
    head = lines.head.lstrip()
    if head.startswith("{") and "\n" not in head.rstrip():  # It may be the only line.
        with lines.looking_ahead(MAX_RECORD_BYTES) as ahead:
            first = list(islice(_parse_lines(ahead), 2))
        return len(first) == 1 and isinstance(first[0], dict) and _rows_within(first[0], columns) != first
    # A first line that is a whole array, with more below it, is only a bad line.
    line, _, rest = head.partition("\n")
    return bool(_ARRAY_OR_INDENTED.match(head)) and not (line.rstrip().endswith("]") and rest.lstrip().startswith("{"))


def _whole(lines: Lines, columns: Columns) -> list[dict[str, Any] | Broken]:
    content = lines.read(MAX_WHOLE_BYTES + 1)
    if len(content) > MAX_WHOLE_BYTES:
        raise FileError(
            f"{columns.source} is one JSON value of more than {MAX_WHOLE_BYTES >> 20} MiB, which would have to be "
            "loaded whole. Write one object per line, for example with jq -c '.[]'."
        )
    text, rows = decode(content), []
    at = _after_space(text, 0)
    while at < len(text):  # Several values may follow each other, as jq writes them.
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (json.JSONDecodeError, RecursionError) as error:
            where = f" at line {error.lineno}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
            raise FileError(f"{columns.source} is not valid JSON{where}. It may be cut short or damaged.") from None
        rows += _rows_within(value, columns)
        at = _after_space(text, at)
    name = columns.texts[0].name or ""
    return [row if isinstance(row, dict) else {name: row} if type(row) is str else _NOT_AN_OBJECT for row in rows]


def _after_space(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


def _rows_within(value: Any, columns: Columns) -> list[Any]:
    """The rows of an array, of each layout of pandas' `to_json`, of an API's `{"items": [...]}`, or the one row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]

    def text_of(row: Any) -> Any:
        flat = flatten(row, columns) if isinstance(row, dict) else {}
        return flat.get(columns.find(flat).get(columns.texts[0], ""))

    cells = list(value.values())
    if isinstance(text_of(value), str) or not cells:
        return [value]
    if isinstance(names := value.get("columns"), list) and isinstance(data := value.get("data"), list):
        return [dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else None for row in data]
    tables = [own for own in cells if isinstance(own, list) and own and isinstance(own[0], dict)]
    if len(tables) == 1 and not text_of(value) and (len(tables[0]) > 1 or text_of(tables[0][0])):
        return tables[0]
    if all(isinstance(own, list) and len(own) == len(cells[0]) for own in cells):
        return [dict(zip(value, row, strict=True)) for row in zip(*cells, strict=True)]
    if all(isinstance(own, dict) and own.keys() == cells[0].keys() for own in cells):
        by_row = text_of(cells[0]) is not None or all(map(str.isdigit, value))
        return cells if by_row else [{name: own[key] for name, own in value.items()} for key in cells[0]]
    return [value]
