"""JSON Lines. Numbers are never parsed, so an id keeps every digit."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from docsieve.corpus.columns import Column, Columns
from docsieve.corpus.lines import Lines
from docsieve.corpus.records import MAX_RECORD_CHARACTERS, TOO_LONG, Broken, FileError, Record

_LINES_TO_FIND_COLUMNS = 10_000
_ONE_JSON_VALUE = re.compile(r"\s*(\[\s*\{|\{\s*\n\s+\")")
_decode = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=lambda _: None, strict=False
).decode  # JSON has no bytes, so they can stand for a number's own characters.


def check_jsonl(lines: Lines, columns: Columns) -> None:
    """Refuse a file whose first objects all lack a required key. It consumes nothing."""
    if _ONE_JSON_VALUE.match(lines.head):
        raise FileError(
            f"{columns.source} is a JSON array or indented JSON, not JSON Lines. "
            "Write one object per line, for example with jq -c '.[]'."
        )
    seen: list[str] = []
    keys: dict[str, None] = {}
    missing = [column for column in columns.wanted if column.required]
    for line in lines:
        seen.append(line)
        if isinstance(value := _parse(line), dict) and not value.keys() <= keys.keys():
            keys.update(dict.fromkeys(value))
            missing = [column for column in columns.missing(list(value)) if column in missing]
        if not missing or len(seen) >= _LINES_TO_FIND_COLUMNS or lines.characters > MAX_RECORD_CHARACTERS:
            break
    if keys and missing:
        raise columns.not_found(missing[0], list(keys))
    lines.returned.extend(reversed(seen))


def json_lines(lines: Lines) -> Iterator[str]:
    """The lines that count as rows."""
    return filterfalse(str.isspace, lines)


def read_jsonl(lines: Lines, columns: Columns) -> Iterator[Record]:
    wanted = columns.wanted

    @lru_cache(256)
    def keys_among(keys: tuple[str, ...]) -> list[str | None]:
        return [None if at is None else keys[at] for at in columns.positions(keys)]

    for line in json_lines(lines):
        value = _parse(line)
        if isinstance(value, Broken):
            yield value
            continue
        record = [value.get(key) for key in keys_among(tuple(value))]
        nested_text = False
        for at, cell in enumerate(record):
            if cell is not None and type(cell) is not str:
                nested_text |= isinstance(cell, list | dict) and wanted[at] in columns.texts
                record[at] = _as_string(cell, wanted[at], columns)
        yield Broken("the text is a list or an object", record[0]) if nested_text else record


def _parse(line: str) -> dict[Any, Any] | Broken:
    if len(line) > MAX_RECORD_CHARACTERS:
        return TOO_LONG
    try:
        value = _decode(line.removeprefix("\ufeff"))  # Joined files have a byte-order mark where each began.
    except ValueError, RecursionError:
        return Broken("the line is not valid JSON")
    return value if isinstance(value, dict) else Broken("the line is not a JSON object")


def _as_string(cell: Any, column: Column, columns: Columns) -> str | None:
    if isinstance(cell, bytes):
        return re.sub(r"\.0+$", "", cell.decode()) if column.is_label else cell.decode()
    if column.is_label and not isinstance(cell, bool):
        if isinstance(cell, dict) or any(isinstance(item, list | dict) for item in cell):
            raise columns.nested_labels()
        cell = [item if item is None or type(item) is str else _as_string(item, column, columns) for item in cell]
    try:
        return json.dumps(cell, ensure_ascii=False, default=json.loads)
    except ValueError, RecursionError:  # Thousands of digits, or of levels.
        return None
