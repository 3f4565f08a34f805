"""The header of a CSV file or a sheet: telling it from a title above it, and from a row when there is none."""

import re
from collections.abc import Sequence
from statistics import median

from docsieve.corpus.columns import LABEL, USUAL_NAMES, Columns, looks_like_a_name, plain
from docsieve.corpus.records import Broken, MissingColumn

MAX_TITLE_ROWS = 20
REPEATED_HEADER = Broken("the record repeats the header")

_KNOWN_NAMES = {"id", "title", "subject", *(name for names in USUAL_NAMES.values() for name in names)}


def is_header(cells: Sequence[str], above: Sequence[Sequence[str]], columns: Columns) -> bool:
    found = {plain(cell) for cell in cells}
    if not {plain(column.name or "") for column in columns.texts} <= found:
        return False
    # Below a row as wide as itself, a row that holds the word "text" is more likely data than a header.
    others = {"id", "label", *(plain(column.name or "") for column in columns.labels)}
    return all(filled(title) < filled(cells) for title in above) or bool(found & others)


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def numbered(width: int) -> list[str]:
    """The names of the columns under `--no-header`."""
    return [str(number) for number in range(1, width + 1)]


def distinct(names: Sequence[str]) -> list[str]:
    """A column without a name of its own is named by its position."""
    seen: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = name.encode(errors="replace").decode()
        while not name.strip() or name in seen:
            name = f"{name.strip() or 'column'}_{position}"
        seen[name] = None
    return list(seen)


def header_not_found(rows: Sequence[Sequence[str]], columns: Columns) -> MissingColumn:
    """For a file whose first `rows` do not name the text columns. It prints no row that may be data."""
    width = max(map(filled, rows))
    first = next(at for at, cells in enumerate(rows) if 2 * filled(cells) > width or not width)
    names, below = rows[first], [cells for cells in rows[first + 1 :] if len(cells) == len(rows[first])]
    column = (columns.missing(names) or columns.texts)[0]
    if _names_the_columns(names, below):
        return columns.not_found(column, names)
    return columns.error(
        column,
        "Its first row does not look like a header, and so is not shown. If it is one, name a column of it with "
        f"--text-column. If not, columns go by number: try --no-header {_numbered_flags([names, *below], columns)}.",
    )


def require_numbered(rows: Sequence[Sequence[str]], width: int, columns: Columns) -> None:
    if missing := columns.missing(numbered(width)):
        flags = _numbered_flags([cells for cells in rows if len(cells) == width], columns)
        raise columns.error(missing[0], f"With --no-header, its {width} columns go by number. Try {flags}.")


def _names_the_columns(names: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    named = [(plain(name), [plain(cells[at]) for cells in below]) for at, name in enumerate(names) if name.strip()]
    if any(name in cells or (name.isdigit() and name != "0") for name, cells in named):
        return False
    if sum(name in _KNOWN_NAMES for name, _ in named) > 1:
        return True
    if not all(looks_like_a_name(name) for name, _ in named):
        return any(name == "id" for name, _ in named)
    if all(re.fullmatch(r"[a-zà-ÿ_]+", name) for name, _ in named):
        return True
    return any(name == "id" or (cells and min(map(len, cells)) > 3 * len(name)) for name, cells in named)


def _numbered_flags(rows: Sequence[Sequence[str]], columns: Columns) -> str:
    """The longest column is most likely the text, and the one with the fewest values, but not one, the label."""
    cells = dict(enumerate(zip(*rows, strict=True), 1))
    text = max(cells, key=lambda number: median(map(len, cells[number])), default=1)
    counts = {number: len(set(own)) for number, own in cells.items() if number != text}
    label = min(counts, key=lambda number: (counts[number] == 1, counts[number]), default=None)
    return f"--text-column {text}" + (f" {LABEL} {label}" if columns.labels and label else "")
