"""How to read users' files."""

from typing import Literal

from pydantic import Field, field_validator

from docsieve.config.base import Section

Format = Literal["parquet", "csv", "tsv", "jsonl", "lines", "documents"]


class ReadSettings(Section):
    """Which columns hold what, and how bytes become text."""

    text_columns: tuple[str, ...] = Field(default=("text",), min_length=1)
    """The columns whose texts are joined, in this order, into one document."""
    id_column: str | None = None
    """The column that identifies a row. By default `id`, where the file has one."""
    label_column: str = "label"
    """The column that holds the class."""
    label_separator: str | None = Field(default=None, min_length=1)
    """What stands between a text's labels, when it has several. A column of lists needs none."""
    group_column: str | None = None
    """Rows with the same value here stay in the same split. By default, equal texts do."""
    encoding: str | None = None
    """The encoding of the text files, when it is not UTF-8."""
    format: Format | None = None
    """How to read `.txt` files and files of unknown type. `lines` is one text per line, `documents` one per file."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f'there is no encoding "{name}". Usual ones are cp1252, latin-1 and utf-16') from None
        return name
