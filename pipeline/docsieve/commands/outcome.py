"""What a command gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    data: Any
    """What `--json` prints."""
    rows: Sequence[Sequence[object]] = ()
    """A table for people, printed with its columns aligned."""
    text: str = ""
    """Printed after the table."""
    exit_status: int = 0

    def for_people(self) -> str:
        cells = [[_printable(str(cell)) for cell in row] for row in self.rows]
        widths = [max(len(row[at]) for row in cells if at < len(row)) for at in range(max(map(len, cells), default=0))]
        lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)) for row in cells]
        return "\n".join([*map(str.rstrip, lines), *map(_printable, self.text.splitlines())])


def _printable(text: str) -> str:
    """Labels and file names are users' text, and must not drive the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def one_line(text: str, most: int = 110) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 3]}..."


def place(identifier: str | None, source: str, row: int) -> str:
    """Where a person finds a row."""
    return f"{source.rpartition('/')[2]} row {row}" + (f" (id {identifier})" if identifier else "")
