"""CSV and TSV. The standard library parses them: it never changes a value, and it can go on after a bad record."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from docsieve.corpus.columns import Columns, plain
from docsieve.corpus.lines import Lines
from docsieve.corpus.records import MAX_RECORD_CHARACTERS, TOO_LONG, Broken, FileError, Record

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_BAD_QUOTE = Broken("a quote is not closed, or one inside a quoted field is not doubled")


@dataclass(frozen=True)
class _Header:
    names: list[str]
    delimiter: str
    spaced: bool
    """A space follows each delimiter."""


def read_delimited(lines: Lines, columns: Columns, delimiter: str) -> Iterator[Record]:
    """Reads the header at once, so that the caller may seek before it takes the first record."""
    header = _read_header(lines, columns, delimiter)
    return _records(lines, header, columns) if header else iter(())


def _read_header(lines: Lines, columns: Columns, usual: str) -> _Header | None:
    """The first line that names the text columns under some delimiter. None when the file is blank."""
    texts = {plain(column.name or "") for column in columns.texts}
    above: list[str] = []
    widest: list[str] = []
    for line in lines:
        if not line.strip():
            continue
        if len(above) > _MAX_TITLE_LINES or len(line) > 1 << 20:
            break
        while line.count('"') % 2 and re.search(r'(^|[,;\t|])"[^"]*$', line) and line.count("\n") < 4:
            line += next(lines, "\n")  # A heading that is wrapped within its cell.
        for delimiter in sorted(dict.fromkeys(usual + _DELIMITERS), key=lambda mark: -line.count(mark)):
            names = _cells(line, delimiter)
            widest = max(widest, names, key=len) if len(above) < 3 or len(widest) < 2 else widest
            found = {plain(name) for name in names}
            # Below a line as wide as itself, a line that holds the word "text" is more likely a row than a header.
            is_widest = all(_filled(_cells(title, delimiter)) < _filled(names) for title in above)
            if texts <= found and (is_widest or found & {"id", "label"}):
                spaced = len(names) > 1 and line.count(delimiter) == line.count(delimiter + " ")
                return _Header(names, delimiter, spaced)
        above.append(line)
    else:
        if not above:
            return None
    first = max((_cells(above[0], mark) for mark in usual + _DELIMITERS), key=len) if above else []
    names = first if _filled(first) > 1 or len(widest) < 3 else widest
    raise columns.not_found((columns.missing(names) or columns.texts)[0], names)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _records(lines: Lines, header: _Header, columns: Columns) -> Iterator[Record]:
    positions = columns.require(header.names)
    width = len(header.names)
    for fields in _Parser(lines, header, columns.source):
        if isinstance(fields, Broken):
            yield fields
        elif not fields or (width > 1 and not any(map(str.strip, fields))):
            continue
        elif len(fields) != width:
            more = "more" if len(fields) > width else "fewer"
            yield Broken(
                f"the record has {more} fields than the header's {width}", fields[0] if positions[0] == 0 else None
            )
        elif width > 1 and fields == header.names:
            yield Broken("the record repeats the header")
        else:
            yield [None if at is None else fields[at] or None for at in positions]


class _Parser:
    """Each record's fields. A record whose quotes are wrong costs its first line only; the others are read again."""

    def __init__(self, lines: Lines, header: _Header, source: str) -> None:
        self._lines, self._header, self._source = lines, header, source
        self._taken: list[str] = []
        self._characters = self._read_again = 0

    def __iter__(self) -> Iterator[list[str] | Broken]:
        header, width = self._header, len(self._header.names)
        # Unlike a generator, this source of lines still works after it has raised.
        feed = iter(self._take, "")
        reader = csv.reader(feed, delimiter=header.delimiter, skipinitialspace=header.spaced, strict=True)
        while True:
            self._taken, self._characters = [], 0
            try:
                fields = next(reader, None)
            except csv.Error:
                yield self._first_line_alone()
                feed = iter(self._take, "")
                reader = csv.reader(feed, delimiter=header.delimiter, skipinitialspace=header.spaced, strict=True)
                continue
            if fields is None:
                return
            if len(self._taken) > 1 and self._are_whole_rows(len(fields)):
                yield self._first_line_alone()
            elif width == 1 and len(fields) > 1:
                yield ["".join(self._taken).rstrip("\r\n")]
            else:
                yield fields

    def _take(self) -> str:
        line = next(self._lines, "")
        if line:
            self._taken.append(line)
            self._characters += len(line)
            if self._characters > MAX_RECORD_CHARACTERS:
                raise csv.Error
        return line

    def _are_whole_rows(self, fields: int) -> bool:
        """Whether two stray quotes have paired up across lines that are each a record."""
        delimiter, width = self._header.delimiter, len(self._header.names)
        # Prose is full of commas, so in a CSV that alone does not outweigh a record of the right width.
        suspect = width > 1 and (delimiter == "\t" or fields != width)
        return suspect and all(line.count(delimiter) == width - 1 for line in self._taken if line.strip())

    def _first_line_alone(self) -> list[str] | Broken:
        first, *others = self._taken
        self._lines.returned.extend(reversed(others))
        self._read_again += self._characters - len(first)
        if self._read_again > 8 * self._lines.characters + (1 << 20):
            raise FileError(f"{self._source} has too many unclosed quotes to tell its rows apart. Export it again.")
        if len(first) > MAX_RECORD_CHARACTERS:
            return TOO_LONG
        fields = first.rstrip("\r\n").split(self._header.delimiter)
        # Many writers of TSV quote nothing, so a quote there is just a character.
        return fields if self._header.delimiter == "\t" and len(fields) == len(self._header.names) else _BAD_QUOTE
