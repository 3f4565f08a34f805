"""How to read users' files."""

from pydantic import Field, field_validator

from docsieve.config.base import Section


class ReadSettings(Section):
    """Which columns hold what, and how bytes become text."""

    text_columns: tuple[str, ...] = Field(default=("text",), min_length=1)
    """The columns whose texts are joined, in this order, into one document."""
    id_column: str | None = None
    """The column that identifies a row. By default `id`, where the file has one."""
    label_column: str | tuple[str, ...] = Field(default="label", min_length=1)
    """The column that holds the class, or several columns of 0 and 1 that are named after the classes."""
    label_separator: str | None = Field(default=None, min_length=1)
    """What stands between a text's labels, when it has several. A column of lists needs none."""
    group_column: str | None = None
    """Rows with the same value here stay in the same split. By default, equal texts do."""
    encoding: str | None = None
    """The encoding of the text files, when it is not UTF-8."""
    format: str | None = None
    """How to read `.txt` files and files of unknown type: one of the choices of `--format`."""
    quote: str | None = None
    """The character that quotes a CSV field, or `none`. By default `"`, unless a pair of them encloses whole rows."""
    escape: str | None = None
    """The character that escapes a quote in a CSV field. By default, quotes are doubled."""
    header: bool = True
    """Whether CSV files and sheets name their columns. If not, the columns are 1, 2, 3 and so on."""
    sheet: str | None = None
    """The sheet to read from a workbook. By default, the only one that has the columns."""

    @field_validator("label_column")
    @classmethod
    def _one_column_is_a_string(cls, names: str | tuple[str, ...]) -> str | tuple[str, ...]:
        distinct = (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
        return distinct[0] if len(distinct) == 1 else distinct

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f'there is no encoding "{name}". Names are Python\'s, such as shift_jis') from None
        return name

    @field_validator("quote")
    @classmethod
    def _quote_or_none(cls, mark: str | None) -> str | None:
        return "none" if mark and mark.lower() == "none" else cls._one_punctuation_mark(mark)

    @field_validator("escape")
    @classmethod
    def _one_punctuation_mark(cls, mark: str | None) -> str | None:
        if mark is not None and (len(mark) != 1 or not "!" <= mark <= "~" or mark.isalnum() or mark in ",;|"):
            raise ValueError("give one punctuation mark that is not a delimiter")
        return mark
