"""What every format hands to the reader, how reading fails, and the limits that all formats keep."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from docsieve.errors import DocsieveError

MAX_TEXT_BYTES = 16 << 20
MAX_RECORD_BYTES = 4 * MAX_TEXT_BYTES  # JSON's escapes can treble a text, and there are other columns.
MAX_EXPANSION = 500
ALWAYS_DECOMPRESSED_BYTES = 512 << 20
EXCERPT_CHARACTERS = 200
"""Of a text that is shown as an example."""

TEXT_SEPARATOR = "\n\n"
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u200c\u200d\u2060\ufeff"


class FileError(DocsieveError):
    """One file cannot be read. Its rows so far are void, and other files are not affected."""


class UnknownFormat(FileError):
    """The file may not be data at all."""


class MissingColumn(FileError):
    def __init__(self, message: str, flag: str = "") -> None:
        super().__init__(message)
        self.flag = flag
        """The flag that names the column, such as `--label-column`."""


def join_texts(values: Iterable[str | None]) -> str:
    """A row's text, from its text columns."""
    return TEXT_SEPARATOR.join(filter(None, values))


def is_blank(text: str) -> bool:
    return not text.lstrip(BLANKS)


def expands_too_far(stored_bytes: int, expanded_bytes: int) -> bool:
    return expanded_bytes > max(ALWAYS_DECOMPRESSED_BYTES, MAX_EXPANSION * stored_bytes)


def check_expansion(source: str, stored_bytes: int, expanded_bytes: int) -> None:
    """Stop a small file from expanding without end."""
    if expands_too_far(stored_bytes, expanded_bytes):
        raise FileError(
            f"{source} expands to more than {MAX_EXPANSION} times its size. "
            "If it really is data, save it as uncompressed CSV or JSON Lines."
        )


@dataclass(frozen=True)
class Broken:
    """A row that cannot be taken apart into columns."""

    reason: str
    """It holds no detail of the row, so that reasons can be counted and shown."""
    id: str | None = None


TOO_LONG = Broken(f"the record is longer than {MAX_RECORD_BYTES >> 20} MiB")


@dataclass(frozen=True)
class Thinned:
    """Rows of which some are deleted. Those keep their row numbers, and are no rows."""

    batch: pa.RecordBatch
    deleted: Iterable[int]
    """Positions in the batch."""


type Record = pa.RecordBatch | Thinned | dict[str, Any] | Broken | None
"""Many rows or one, under the file's own column names. None takes up a row number and is no row."""
