"""CSV and TSV. The standard library parses them: it never changes a value, and it can go on after a bad record."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from docsieve.corpus.columns import Columns, plain
from docsieve.corpus.lines import Lines
from docsieve.corpus.records import MAX_RECORD_CHARACTERS, TOO_LONG, Broken, FileError, Record
from docsieve.progress import log

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_BAD_QUOTE = Broken("a quote is not closed, or one inside a quoted field is not doubled")
_ONE_ROW_OR_TWO = Broken("two lines are one record if their quotes are a pair, and two records if they are not")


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
    # A lone cell on the first line may be the only column, or a title above the columns.
    names = first if _filled(first) > 1 or len(widest) < 2 else list(dict.fromkeys(first + widest))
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
    parser = _Parser(lines, header, columns.source)
    for fields in parser:
        if isinstance(fields, Broken):
            yield fields
        elif not fields or (width > 1 and not any(map(str.strip, fields))):
            continue
        elif len(fields) != width:
            reason = f"the record has {'more' if len(fields) > width else 'fewer'} fields than the header's {width}"
            if len(parser.taken) > 1:
                reason += ", and spans several lines, which stray quotes may have joined"
            yield Broken(reason, fields[0] if positions[0] == 0 else None)
        elif width > 1 and fields == header.names:
            yield Broken("the record repeats the header")
        else:
            yield [None if at is None else fields[at] or None for at in positions]


class _Parser:
    """Each record's fields. A record whose quotes are wrong costs its first line only; the others are read again."""

    def __init__(self, lines: Lines, header: _Header, source: str) -> None:
        self.taken: list[str] = []
        """The lines of the latest record."""
        self._lines, self._source, self._spaced = lines, source, header.spaced
        self._delimiter, self._width = header.delimiter, len(header.names)
        self._characters = self._read_again = 0
        self._warned = False

    def __iter__(self) -> Iterator[list[str] | Broken]:
        reader = self._new_reader()
        while True:
            self.taken, self._characters = [], 0
            try:
                fields = next(reader, None)
            except csv.Error:
                reader = self._new_reader()
                yield self._first_line_alone()
                continue
            if fields is None:
                return
            if self._width == 1:
                yield fields if len(fields) <= 1 else ["".join(self.taken).rstrip("\r\n")]
            else:
                yield self._unless_quotes_are_stray(fields) if len(self.taken) > 1 else fields

    def _new_reader(self) -> Iterator[list[str]]:
        return csv.reader(iter(self._take, ""), delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True)

    def _take(self) -> str:
        line = next(self._lines, "")
        if line:
            self.taken.append(line)
            self._characters += len(line)
            if self._characters > MAX_RECORD_CHARACTERS:
                raise csv.Error
        return line

    def _unless_quotes_are_stray(self, fields: list[str]) -> list[str] | Broken:
        """Two stray quotes can pair up, and make one well-formed record of all the rows between them."""
        for line in filter(str.strip, self.taken):
            in_prose = line.count(", ") if self._delimiter == "," else 0
            if line.count(self._delimiter) - in_prose != self._width - 1:
                return fields
        if len(fields) != self._width or self._delimiter == "\t":  # Tabs are rare in text.
            one_delimiter_decides = self._width == len(self.taken) == 2
            return _ONE_ROW_OR_TWO if one_delimiter_decides else self._first_line_alone()
        if not self._warned:
            self._warned = True
            message = "In %s, the %d lines from %r on are one record by their quotes, but each looks like a row."
            log.warning(message, self._source, len(self.taken), self.taken[0][:40])
        return fields

    def _first_line_alone(self) -> list[str] | Broken:
        first = self.taken[0]
        self._lines.returned.extend(self.taken[:0:-1])
        self.taken = [first]
        self._read_again += self._characters - len(first)
        if self._read_again > 8 * self._lines.characters + (1 << 20):
            raise FileError(f"{self._source} has too many unclosed quotes to tell its rows apart. Export it again.")
        if len(first) > MAX_RECORD_CHARACTERS:
            return TOO_LONG
        fields = first.rstrip("\r\n").split(self._delimiter)
        # Many writers of TSV quote nothing, so a quote there is just a character.
        return fields if self._delimiter == "\t" and len(fields) == self._width else _BAD_QUOTE
