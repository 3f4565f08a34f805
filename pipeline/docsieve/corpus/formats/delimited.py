"""CSV and TSV.

Arrow parses each block of lines for which it is sure to give what the standard library would. The standard library
parses the others, a record at a time, so that a bad record costs only itself.
"""

import csv
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from docsieve.corpus import arrays, headers
from docsieve.corpus.lines import BLOCK_BYTES, Lines, decode, open_lines, split_lines, suits_arrow
from docsieve.corpus.records import MAX_RECORD_BYTES, TOO_LONG, Broken, FileError, Record
from docsieve.corpus.request import Request, even_cuts

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))

_DELIMITERS = ",;\t|"
_MAX_HEADER_BYTES = 1 << 20
_STRAY_CR = "\ud800"  # Takes its place while `csv` parses the line. No decoded text has it.
_ID = re.compile(r"(?=.*[0-9])\S+")
_FEW_LINES, _MANY_LINES = 4, 20
_BAD_QUOTE = Broken("a quote is not closed, or one inside a quoted field is not doubled (see --quote and --escape)")
_STRAY_QUOTE = Broken(
    "a quote here and a later one enclose lines that look like rows, and those were read as rows "
    "(if they are one text, pass --quote '\"')"
)


@dataclass(frozen=True)
class Dialect:
    names: list[str]
    delimiter: str
    quote: str | None
    escape: str | None
    has_header: bool
    trusts_quotes: bool
    """The user named the quote, or a file of one column uses it too often for a pair to be stray."""
    spaced: bool = False
    """A space follows each delimiter."""
    trailing: int = 0
    """How many empty fields most rows have beyond the header's."""

    def fitted(self, fields: list[str]) -> list[str] | None:
        """One field for each name, or None. Empty fields at the end of the header or the rows are let pass."""
        width = len(self.names)
        if len(fields) == width:
            return fields
        if len(fields) > width:
            fits = len(fields) <= width + self.trailing and not headers.filled(fields[width:])
            return fields[:width] if fits else None
        return None if headers.filled(self.names[len(fields) :]) else fields + [""] * (width - len(fields))

    def repeats_header(self, fields: list[str]) -> bool:
        """As where files were joined. Each may bring its byte-order mark, after which a quote is only a character."""
        if len(fields) < 2 or not self.has_header or fields[-1] != self.names[-1]:
            return False
        first = fields[0][1:].strip(self.quote or "") if fields[0].startswith("\ufeff") else fields[0]
        return [first, *fields[1:]] == self.names

    @property
    def in_prose(self) -> str | None:
        """The delimiter as a sentence has it, if that differs from how it stands between fields."""
        return None if self.spaced or self.delimiter in "\t|" else f"{self.delimiter} "

    def encloses_rows(self, record: str) -> bool:
        """Whether a record of several lines is more likely rows between two stray quotes than a text with line breaks.

        It is if over two thirds of its lines look like rows and it has no doubled quote, the mark of a careful writer.
        """
        if self.trusts_quotes or not self.quote:
            return False
        mark, width, lines = self.delimiter, len(self.names) + self.trailing, record.rstrip("\r\n").split("\n")
        if re.search(rf"[^{mark}\n]{re.escape(2 * self.quote)}[^{mark}\r\n]", record):
            return False
        if width == 1:  # Every line looks like a row.
            return len(lines) >= _MANY_LINES and all(map(str.strip, lines))
        lines = [line.rstrip("\r") for line in lines if line.strip()]
        if width == 2 and len(lines) <= _FEW_LINES:
            lines = [line.removesuffix(mark) for line in lines]  # As after "Dear Sir,".
        has_ids = not record.startswith(self.quote) and _ID.fullmatch(record.partition(mark)[0])

        def is_a_row(line: str) -> bool:
            total = line.count(mark)
            certain = total - (line.count(self.in_prose) if self.in_prose else 0)
            first_cell = line.partition(mark)[0]
            if has_ids and _ID.fullmatch(first_cell):
                return certain <= width - 1 <= total
            # Many lines that start with one word are rows, and the first cell was no id but a class such as "p1".
            return certain == width - 1 and (not has_ids or (len(lines) >= _MANY_LINES and " " not in first_cell))

        return 3 * sum(map(is_a_row, lines)) > 2 * len(lines)


def read(request: Request) -> Iterator[Record]:
    with open_lines(request.file, request.settings.encoding, header=request.settings.header) as lines:
        if not (parser := _Parser.after_header(lines, request)):
            return
        if request.offset:
            lines.seek(request.offset)
        if request.columns.keep_all:  # Says that every column is strings, even one that is empty.
            yield pa.RecordBatch.from_arrays([pa.nulls(0, pa.string())] * len(parser.keys), parser.keys)
        for block in lines.blocks(request.stop):
            yield from parser.records(block, request.stop)


def cuts(request: Request, part_bytes: int) -> Iterator[tuple[int, int]]:
    def count(block: bytes) -> int:
        assert parser
        return sum(len(record) if isinstance(record, pa.RecordBatch) else 1 for record in parser.records(block, None))

    with open_lines(request.file, request.settings.encoding, header=request.settings.header) as lines:
        if parser := _Parser.after_header(lines, request):
            yield from even_cuts(lines.counted_blocks(part_bytes, count), part_bytes)


def _read_dialect(lines: Lines, request: Request) -> Dialect | None:
    """Consumes the header and any title above it. None when the file is blank."""
    settings, columns = request.settings, request.columns
    quote = None if settings.quote == "none" else settings.quote or '"'
    marks = dict.fromkeys(("\t" if request.format == "tsv" else ",") + _DELIMITERS)
    escape = None if settings.escape == quote else settings.escape
    dialect = Dialect([], ",", quote, escape, settings.header, settings.quote is not None)
    above: list[str] = []
    for line in map(decode, lines) if settings.header else ():
        if len(above) > headers.MAX_TITLE_ROWS or len(line) > _MAX_HEADER_BYTES:
            break
        if not line.strip():
            continue
        while line.count('"') % 2 and re.search(r'(^|[,;\t|])"[^"]*$', line) and line.count("\n") < 4 and quote:
            line += decode(next(lines, b"\n"))  # A heading that is wrapped within its cell.
        for mark in sorted(marks, key=lambda mark: -line.count(mark)):
            names = _cells(line, mark, quote)
            if headers.is_header(names, [_cells(title, mark, quote) for title in above], columns):
                columns.require(names)
                spaced = len(names) > 1 and line.count(mark) == line.count(mark + " ")
                dialect = replace(dialect, names=names, delimiter=mark, spaced=spaced)
                return _with_habits(dialect, lines.head)
        above.append(line)
    if not lines.head.strip() and not above:
        return None
    mark, rows, width = _likely_table(lines.head, list(marks), dialect)
    if settings.header:
        raise headers.header_not_found(rows, columns)
    headers.require_numbered(rows, width, columns)
    return _with_habits(replace(dialect, names=headers.numbered(width), delimiter=mark), lines.head)


def _cells(line: str, delimiter: str, quote: str | None) -> list[str]:
    return next(iter(_sample(line, delimiter, quote)), [])


def _sample(text: str, delimiter: str, quote: str | None) -> list[list[str]]:
    """The first rows that are not blank, leniently."""
    lines = re.finditer(r"[^\n]+\n?", text.replace("\r", ""))
    reader = csv.reader((line[0] for line in lines), delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    return list(islice(filter(headers.filled, reader), 2 * headers.MAX_TITLE_ROWS))


def _likely_table(head: str, marks: list[str], dialect: Dialect) -> tuple[str, list[list[str]], int]:
    """With no header to go by: the delimiter that gives most rows one width, the first rows, and that width."""
    tables = []
    for mark in marks:
        rows = _sample(head, mark, dialect.quote) or [[""]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        tables.append((count * (width > 1), mark, rows, width))
    return max(tables, key=lambda table: table[0])[1:]


def _with_habits(dialect: Dialect, head: str) -> Dialect:
    """What the start of the file shows about its writer."""
    width = len(dialect.names)
    if width == 1:
        return replace(dialect, trusts_quotes=dialect.trusts_quotes or head.count(f"\n{dialect.quote}") > 2)
    if not re.search(rf"{re.escape(dialect.delimiter)} *\r*(\n|$)", head):
        return dialect
    rows = [cells for cells in _sample(head, dialect.delimiter, dialect.quote) if len(cells) >= width]
    extra = [len(cells) - width for cells in rows if len(cells) > width and not headers.filled(cells[width:])]
    # In a lone row, a field too many is more likely a delimiter within its text, which must not be cut there.
    return replace(dialect, trailing=max(extra)) if extra and 2 * len(extra) >= len(rows) else dialect


def parse_clean(block: bytes, dialect: Dialect, keys: list[str]) -> pa.RecordBatch | None:
    """The block's rows, or None unless `_Parser` is sure to give the same."""
    if dialect.spaced or dialect.escape or not suits_arrow(block):
        return None
    if b"\xef" in block and (block.startswith(BOM_UTF8) or b"\n" + BOM_UTF8 in block):
        return None
    content = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    if b"\r" in block and (content[np.flatnonzero(content == ord("\r")) + 1] != ord("\n")).any():
        return None
    if dialect.quote and dialect.quote.encode() in block and not _quotes_are_clean(block, content, dialect):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=keys),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char=dialect.quote or False, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowException:
        return None
    if not len(table):
        return None
    batch = pa.concat_batches(batches) if len(batches := table.to_batches()) > 1 else batches[0]
    return None if len(keys) > 1 and (_has_blank_row(batch) or _may_repeat_header(batch, dialect)) else batch


def _quotes_are_clean(block: bytes, content: np.ndarray, dialect: Dialect) -> bool:
    """No field is quoted, or else every quote opens a field, closes one or is doubled, and no pair encloses rows."""
    quote = ord(dialect.quote or "")
    quotes = np.flatnonzero(content == quote)
    ends_a_field = np.isin(np.arange(256), list(f"{dialect.delimiter}\r\n".encode()))
    # The block ends in a line break, which also stands before its first byte, at index -1.
    if not ends_a_field[content[quotes - 1]].any():
        return True
    neighbours = content[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    if len(quotes) % 2 or not (ends_a_field[neighbours] | (neighbours == quote)).all():
        return False
    doubtful = () if dialect.trusts_quotes else _doubtful_records(content, quotes, dialect)
    return not any(dialect.encloses_rows(decode(block[start:end])) for start, end in doubtful)


def _doubtful_records(content: np.ndarray, quotes: np.ndarray, dialect: Dialect) -> Iterable[tuple[int, int]]:
    """The spans of the records for which `encloses_rows` may hold. It counts more lines as rows than that does."""
    offsets = arrays.line_offsets(content)
    starts = np.flatnonzero(np.searchsorted(quotes, offsets) % 2 == 0)  # Each record's first line, and the end.
    if len(starts) == len(offsets):
        return ()
    lines = arrays.slices(content, offsets)
    marks = np.flatnonzero(content == ord(dialect.delimiter))
    if dialect.in_prose:
        marks = marks[content[marks + 1] != ord(" ")]
    if len(dialect.names) + dialect.trailing == 2:
        records = np.searchsorted(offsets[starts], marks, side="right") - 1
        ends_line = np.isin(content[marks + 1], list(b"\r\n"))
        marks = marks[~(ends_line & (np.diff(starts)[records] <= _FEW_LINES))]
    like_rows = np.diff(np.searchsorted(marks, offsets)) >= len(dialect.names) - 1
    like_rows |= arrays.to_numpy(pc.match_substring_regex(lines, rf"^[^ ]*[0-9][^ ]*[{dialect.delimiter}]"))
    filled = arrays.to_numpy(pc.match_substring_regex(lines, "[!-~]"))
    rows, total = np.add.reduceat(np.stack([like_rows, filled]), starts[:-1], axis=1, dtype=int)
    found = np.flatnonzero((np.diff(starts) > 1) & (3 * rows > 2 * total))
    return zip(offsets[starts[found]].tolist(), offsets[starts[found + 1]].tolist(), strict=True)


def _has_blank_row(batch: pa.RecordBatch) -> bool:
    blank = np.ones(len(batch), bool)
    return all((blank := blank & arrays.blank(column.cast(pa.large_string()))).any() for column in batch.columns)


def _may_repeat_header(batch: pa.RecordBatch, dialect: Dialect) -> bool:
    at = next(at for at, name in enumerate(dialect.names) if name)
    name = arrays.strings([dialect.names[at].encode(errors="replace").decode()]).cast(pa.string())[0]
    return dialect.has_header and bool(pc.any(pc.equal(batch.column(at), name)).as_py())


class _Parser:
    """A record whose quotes are wrong costs its first line only; its other lines are read again."""

    def __init__(self, lines: Lines, dialect: Dialect, request: Request) -> None:
        self.keys = headers.distinct(dialect.names)
        self._lines, self._dialect, self._source = lines, dialect, request.file.source
        self._id_is_first = request.columns.find(dialect.names).get(request.columns.id) == dialect.names[0]
        self._taken: list[bytes] = []
        """The lines of the latest record."""
        self._start, self._furthest, self._read_again = request.offset, 0, 0

    @classmethod
    def after_header(cls, lines: Lines, request: Request) -> _Parser | None:
        dialect = _read_dialect(lines, request)
        return cls(lines, dialect, request) if dialect else None

    def records(self, block: bytes, stop: int | None) -> Iterator[Record]:
        """Those that start in the block that was just read. The last one may take more lines."""
        lines, dialect = self._lines, self._dialect
        end = lines.position
        rest = self._rest_of_record(block, stop)
        if (batch := parse_clean(block + b"".join(rest), dialect, self.keys)) is not None:
            yield batch
            return
        lines.give_back(rest)
        lines.give_back(split_lines(block))
        while lines.position < end:
            for fields in self._next_rows():
                if isinstance(fields, Broken):
                    yield fields
                elif dialect.repeats_header(fields):
                    yield headers.REPEATED_HEADER
                else:
                    yield {key: field or None for key, field in zip(self.keys, fields, strict=True)}

    def _rest_of_record(self, block: bytes, stop: int | None) -> list[bytes]:
        """The lines that close a quote which the block leaves open, within reason."""
        quote, rest = (self._dialect.quote or "").encode(), []
        is_open = bool(quote and quote in block and np.count_nonzero(np.frombuffer(block, np.uint8) == quote[0]) % 2)
        end = min(self._lines.position + BLOCK_BYTES, stop or np.inf)
        while is_open and self._lines.position < end and (line := next(self._lines, None)):
            rest.append(line)
            is_open = not line.count(quote) % 2
        return rest

    def _next_rows(self) -> list[list[str] | Broken]:
        """One row, as a rule. A blank line gives no row, and rows that end in only a CR come together."""
        dialect, width = self._dialect, len(self._dialect.names)
        fields = self._parse(dialect.escape)
        if not (fields is not None and dialect.fitted(fields)) and not dialect.escape and self._has_escaped_quote():
            self._give_back(0)  # Spark writes a quote as \".
            if (fields := self._parse("\\")) is None or not dialect.fitted(fields):
                self._give_back(0)
                fields = self._parse(None)
        if fields is None:
            return [self._first_line_alone(_BAD_QUOTE)]
        if not fields or (width > 1 and not any(map(str.strip, fields))):
            return []
        row = dialect.fitted(fields)
        if len(self._taken) > 1:
            if dialect.encloses_rows(decode(b"".join(self._taken))):
                return [self._first_line_alone(_STRAY_QUOTE)]
            if not row and len(self._taken) > 2 and width > 1:
                return [self._first_line_alone(_BAD_QUOTE)]
        if row:
            return [row]
        line = decode(b"".join(self._taken)).rstrip("\r\n")
        if width == 1:
            return [[line]]
        pieces = [_cells(piece, dialect.delimiter, dialect.quote) for piece in line.split("\r") if piece]
        if len(self._taken) == 1 and len(pieces) > 1 and all(len(piece) == width for piece in pieces):
            return list(pieces)
        reason = f"the record has {'more' if len(fields) > width else 'fewer'} fields than the header's {width}"
        if len(self._taken) > 1:
            reason += ", and spans two lines, which stray quotes may have joined"
        return [Broken(reason, fields[0] if self._id_is_first else None)]

    def _parse(self, escape: str | None) -> list[str] | None:
        """The next record's fields. None if its quotes are wrong or it is too long."""
        dialect, first = self._dialect, next(self._lines)
        self._taken = [first]
        if len(first) > MAX_RECORD_BYTES:
            return None
        if not (escape or dialect.spaced or (dialect.quote and dialect.quote.encode() in first)):
            line = decode(first).rstrip("\r\n")
            return line.split(dialect.delimiter) if line else []
        reader = csv.reader(
            self._feed(escape),
            delimiter=dialect.delimiter,
            quotechar=dialect.quote,
            escapechar=escape,
            skipinitialspace=dialect.spaced,
            strict=True,
        )
        try:
            fields = next(reader)
        except csv.Error:
            return None
        return [field.replace(_STRAY_CR, "\r") for field in fields]

    def _feed(self, escape: str | None) -> Iterator[str]:
        line, size = self._taken[0], 0
        while (size := size + len(line)) <= MAX_RECORD_BYTES:
            text = decode(line)
            body = text.rstrip("\r\n")
            text = body.replace("\r", _STRAY_CR) + text[len(body) :]
            yield self._with_literal_escapes(text, escape) if escape and escape in text else text
            if not (line := next(self._lines, b"")):
                return
            self._taken.append(line)

    def _with_literal_escapes(self, line: str, escape: str) -> str:
        """`csv` drops an escape before any character, which would turn C:\\temp into C:temp."""
        special = escape + (self._dialect.quote or f'{self._dialect.delimiter}\n"')
        pattern = rf"{re.escape(escape)}([{re.escape(special)}])?"
        return re.sub(pattern, lambda found: found[0] if found[1] else 2 * escape, line)

    def _has_escaped_quote(self) -> bool:
        return self._dialect.quote == '"' and any(b'\\"' in line for line in self._taken)

    def _first_line_alone(self, fault: Broken) -> list[str] | Broken:
        dialect, first, count = self._dialect, self._taken[0], len(self._taken)
        self._give_back(1)
        if len(first) > MAX_RECORD_BYTES:
            return TOO_LONG
        fields = decode(first).rstrip("\r\n").split(dialect.delimiter)
        # Many writers of TSV quote nothing, so a quote there is just a character, unless one tab is all that says so.
        is_certain = not (fault is _STRAY_QUOTE and len(fields) == count == 2)
        return fields if dialect.delimiter == "\t" and len(fields) == len(self.keys) and is_certain else fault

    def _give_back(self, keep: int) -> None:
        again, self._taken = self._taken[keep:], self._taken[:keep]
        self._read_again += sum(map(len, again))
        self._furthest = max(self._furthest, self._lines.position)
        if self._read_again > 8 * (self._furthest - self._start) + (1 << 20):
            raise FileError(
                f"{self._source} has too many unclosed quotes to tell its rows apart. "
                "If its quotes are only characters, pass --quote none."
            )
        self._lines.give_back(again)
