"""What every format hands to the reader, and the limits that they all keep."""

from collections.abc import Iterable
from dataclasses import dataclass

from docsieve.errors import DocsieveError

MAX_TEXT_BYTES = 16 << 20
MAX_RECORD_CHARACTERS = 4 * MAX_TEXT_BYTES  # JSON's escapes can treble a text, and there are other columns.
MAX_EXPANSION = 500
ALWAYS_DECOMPRESSED_BYTES = 512 << 20
EXCERPT_CHARACTERS = 200
"""Of a text that is shown as an example."""

_INVISIBLE = "\0\u200b\u200c\u200d\u2060\ufeff"


class FileError(DocsieveError):
    """One file cannot be read. Its rows so far are void, and other files are not affected."""


def join_texts(values: Iterable[str | None]) -> str:
    """A row's text, from its text columns."""
    return "\n\n".join(filter(None, values))


def is_blank(text: str) -> bool:
    return not text.strip().strip(_INVISIBLE).strip()


def check_expansion(source: str, stored_bytes: int, expanded_bytes: int) -> None:
    """Stop a small file from expanding without end."""
    if expanded_bytes > max(ALWAYS_DECOMPRESSED_BYTES, MAX_EXPANSION * stored_bytes):
        raise FileError(
            f"{source} expands to more than {MAX_EXPANSION} times its size. If it really is data, save it uncompressed."
        )


@dataclass(frozen=True)
class Broken:
    """A row that cannot be taken apart into columns."""

    reason: str
    id: str | None = None


TOO_LONG = Broken(f"the record is longer than {MAX_RECORD_CHARACTERS:,} characters")

Record = list[str | None] | Broken | None
"""One row's values in the order of `Columns.wanted`. None takes up a row number and is no row."""
