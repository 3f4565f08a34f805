"""Excel and OpenDocument workbooks, through calamine, which loads a sheet whole."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from docsieve.corpus import headers
from docsieve.corpus.cells import as_string
from docsieve.corpus.columns import Columns, plain
from docsieve.corpus.records import FileError, MissingColumn, Record
from docsieve.corpus.request import Request

MAX_UNPACKED_BYTES = 512 << 20
MAX_CELLS = 20_000_000
"""From A1 to the last cell of a sheet, empty ones included."""

_CELL = re.compile(rb"""\sr=["']([A-Z]{1,3})([0-9]{1,10})["']""")


@dataclass(frozen=True)
class _Table:
    names: list[str]
    rows: Iterator[list[Any]]


def read(request: Request) -> Iterator[Record]:
    file = request.file
    if file.compression:
        raise FileError(f"{file.source} is a workbook inside {file.compression}. Decompress it first.")
    _check_size(file.source, file.size)
    content = io.BytesIO(file.location.read_bytes())
    try:
        if zipfile.is_zipfile(content):
            _check_archive(file.source, zipfile.ZipFile(content))
        content.seek(0)
        table = _choose_table(CalamineWorkbook.from_filelike(content), request)
    except PasswordError:
        raise FileError(f"{file.source} has a password. Save a copy without one.") from None
    except (CalamineError, RuntimeError) as error:  # The latter is how `zipfile` refuses a member.
        raise FileError(f"Cannot read {file.source} as a workbook. It may be cut short or damaged.") from error
    if table:
        keys = headers.distinct(table.names)
        for row in table.rows:
            is_header = request.settings.header and len(keys) > 1 and [cell or "" for cell in row] == table.names
            yield headers.REPEATED_HEADER if is_header else dict(zip(keys, row, strict=True))


def _choose_table(workbook: CalamineWorkbook, request: Request) -> _Table | None:
    """That of `--sheet`, or of the only visible sheet that has the columns. None if every sheet is empty."""
    source, wanted = request.file.source, request.settings.sheet
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None and not (names := [sheet.name for sheet in sheets if plain(sheet.name) == plain(wanted)]):
        listed = ", ".join(sheet.name for sheet in sheets)
        raise FileError(f'No sheet "{wanted}" in {source}. It has: {listed}. Try --sheet with one of them.')
    tables, errors = {}, {}
    for name in names:
        try:
            if table := _table(workbook, name, request):
                tables[name] = table
        except MissingColumn as error:
            errors[name] = error
    if len(tables) > 1:
        raise FileError(f"Several sheets of {source} have the columns: {', '.join(tables)}. Name one with --sheet.")
    if errors and not tables:
        name = min(errors, key=lambda name: errors[name].flag == "--text-column")  # One with texts came closest.
        others = f' That is the sheet "{name}"; --sheet names another of: {", ".join(errors)}.' * (len(errors) > 1)
        raise MissingColumn(f"{errors[name]}{others}", errors[name].flag)
    return next(iter(tables.values()), None)


def _table(workbook: CalamineWorkbook, name: str, request: Request) -> _Table | None:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=bool(request.columns.labels))
    values = enumerate(list(map(_value, row)) for row in (sheet.iter_rows() if sheet.height else ()))
    rows = ((number, row) for number, row in values if any(cell is not None and str(cell).strip() for cell in row))
    first = list(islice(rows, 2 * headers.MAX_TITLE_ROWS))
    if not first:
        return None
    cells = [[as_string(cell) or "" for cell in row] for _, row in first]
    if not request.settings.header:
        headers.require_numbered(cells, len(cells[0]), request.columns)
        names = headers.numbered(len(cells[0]))
        return _Table(names, _with_merged_labels(chain(first, rows), sheet, names, request.columns))
    for at, names in enumerate(cells[: headers.MAX_TITLE_ROWS + 1]):
        if headers.is_header(names, cells[:at], request.columns):
            request.columns.require(names)
            return _Table(names, _with_merged_labels(chain(first[at + 1 :], rows), sheet, names, request.columns))
    raise headers.header_not_found(cells, request.columns)


def _with_merged_labels(
    rows: Iterable[tuple[int, list[Any]]], sheet: CalamineSheet, names: list[str], columns: Columns
) -> Iterator[list[Any]]:
    """A label that is merged over several rows is stored in the first alone. `rows` have their numbers in the sheet."""
    places = [names.index(name) for column, name in columns.find(names).items() if column in columns.labels]
    last_rows: dict[tuple[int, int], int] = {}
    if places and sheet.start:
        with suppress(MergedCellsNotSupported):
            last_rows = {(top, left - sheet.start[1]): end for (top, left), (end, _) in sheet.merged_cell_ranges}
    merged: dict[int, tuple[int, Any]] = {}
    for number, row in rows:
        for at in places:
            if (number, at) in last_rows:
                merged[at] = last_rows[number, at], row[at]
            elif at in merged and number <= merged[at][0]:
                row[at] = merged[at][1]
        yield row


def _value(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _check_size(source: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise FileError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB. Save the sheet as CSV.")


def _check_archive(source: str, archive: zipfile.ZipFile) -> None:
    """calamine sets aside memory for every cell up to the last one, and aborts the process if there is too little."""
    _check_size(source, sum(member.file_size for member in archive.infolist()))
    for member in archive.namelist():
        if "worksheets/" not in member or not member.endswith(".xml"):
            continue
        height = width = 0
        with archive.open(member) as stream:
            tail = b""
            while block := stream.read(1 << 20):
                if found := _CELL.findall(tail + block):
                    letters, numbers = map(set, zip(*found, strict=True))
                    height, width = max(height, *map(int, numbers)), max(width, *map(_column_number, letters))
                tail = block[-20:]
        if height * width > MAX_CELLS:
            raise FileError(
                f"A sheet of {source} spans {height:,} rows and {width:,} columns, over {MAX_CELLS:,} cells. "
                "Delete the rows and columns beyond the table, or save it as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
