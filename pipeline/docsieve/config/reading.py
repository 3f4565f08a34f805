"""How to read users' files."""

from docsieve.config.base import Section


class ReadSettings(Section):
    """Which columns hold what, and how bytes become text."""

    text_columns: tuple[str, ...] = ("text",)
    """The columns whose texts are joined, in this order, into one document."""
    id_column: str | None = None
    """The column that identifies a row. By default `id`, where the file has one."""
    label_column: str = "label"
    """The column that holds the class."""
    group_column: str | None = None
    """Rows with the same value here stay in the same split. By default, equal texts do."""
    encoding: str | None = None
    """The encoding of text files that are not UTF-8."""
