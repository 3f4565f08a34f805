"""Finding the columns that the settings name among those that a file has."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from docsieve.config.reading import ReadSettings
from docsieve.corpus.files import InputFile
from docsieve.corpus.records import FileError, MissingColumn

TEXT, LABEL = "--text-column", "--label-column"
USUAL_NAMES = {
    TEXT: ("text", "body", "content", "message", "description", "review", "sentence", "abstract", "comment", "data"),
    LABEL: ("label", "labels", "class", "category", "target", "queue", "topic", "sentiment", "intent", "choice"),
}
# Up to four words, with no long number, address or sentence among them.
_NAME = re.compile(r"(?!.*(\d{3}|[.!?,] |[.!]$))[\w.()/#?:-]{1,40}( [\w.()/#?:-]{1,20}){0,3}")


def plain(name: str) -> str:
    """A column's name without the differences that people do not see or mean."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def looks_like_a_name(cell: str) -> bool:
    """A message may print it. Anything else may be somebody's text, in a file whose first row is not a header."""
    return _NAME.fullmatch(plain(cell[:200])) is not None


@dataclass(frozen=True)
class Column:
    name: str | None
    """None when nobody asked for it. Its values are then null."""
    flag: str
    required: bool = True


@dataclass(frozen=True)
class Columns:
    """The columns to take from one file."""

    source: str
    id: Column
    texts: tuple[Column, ...]
    labels: tuple[Column, ...]
    """Empty unless the file is read as labelled data."""
    extra: dict[str, Column]
    """By their names in the batch."""
    partitions: dict[str, str | None]
    keep_all: bool = False

    @classmethod
    def of(
        cls,
        file: InputFile,
        settings: ReadSettings,
        labelled: bool = False,
        keep: Sequence[str] = (),
        keep_all: bool = False,
    ) -> Columns:
        identifier = Column(settings.id_column or "id", "--id-column", settings.id_column is not None)
        texts = tuple(Column(name, TEXT) for name in settings.text_columns)
        extra = {name: Column(name, "--keep") for name in keep}
        labels: tuple[Column, ...] = ()
        if labelled:
            names = settings.label_column
            labels = tuple(Column(name, LABEL) for name in ([names] if isinstance(names, str) else names))
            extra["group"] = Column(settings.group_column, "--group-column", bool(settings.group_column))
            extra["answer"] = Column(None if "answer" in _plain_names(*texts, *labels) else "answer", "", False)
        return cls(file.source, identifier, texts, labels, extra, file.partitions, keep_all)

    @cached_property
    def wanted(self) -> list[Column]:
        return list(dict.fromkeys([self.id, *self.texts, *self.labels, *self.extra.values()]))

    def find(self, names: Collection[str]) -> dict[Column, str]:
        """How `names` spell each wanted column that they have. An exact match wins over one in another case."""
        plain_names = [plain(name) for name in names]
        found = {}
        for column in self.wanted:
            matches = [name for name in names if name == column.name]
            if not matches and column.name is not None:
                target = plain(column.name)
                matches = [name for name, own in zip(names, plain_names, strict=True) if own == target]
            if len(matches) > 1 and column.flag:
                raise FileError(f'{self.source} has {len(matches)} columns named "{column.name}". Rename all but one.')
            if len(matches) == 1:
                found[column] = matches[0]
        return found

    @cached_property
    def in_path(self) -> dict[Column, str | None]:
        """The value of each wanted column that is a partition. The file's own column of that name comes first."""
        return {column: self.partitions[name] for column, name in self.find(self.partitions).items()}

    def missing(self, names: Collection[str]) -> list[Column]:
        found = self.find(names) | self.in_path
        return [column for column in self.wanted if column.required and column not in found]

    def require(self, names: Collection[str]) -> dict[Column, str]:
        """`find`, for a file that must have every required column."""
        if missing := self.missing(names):
            raise self.not_found(missing[0], names)
        return self.find(names)

    def not_found(self, column: Column, names: Collection[str]) -> MissingColumn:
        names = [name.strip() for name in (*names, *self.partitions) if name.strip()]
        shown = [name for name in names if looks_like_a_name(name)][:40]
        taken = _plain_names(*self.wanted)
        unused = {plain(name): name for name in shown if plain(name) not in taken}
        likely = get_close_matches(plain(column.name or ""), unused, n=1, cutoff=0.75)
        likely += [name for name in USUAL_NAMES.get(column.flag, ()) if name in unused]
        guess = shlex.quote(unused[likely[0]]) if likely else "with one of them"
        listed = ", ".join(shown + [f"{len(names) - len(shown)} more"] * (len(names) > len(shown)))
        return self.error(column, f"It has: {listed or 'none'}. Try {column.flag} {guess}.")

    def error(self, column: Column, advice: str) -> MissingColumn:
        message = f'No column "{column.name}" in {self.source}. {advice}'
        return MissingColumn(message.encode(errors="replace").decode(), column.flag)


def _plain_names(*columns: Column) -> set[str]:
    return {plain(column.name) for column in columns if column.name}
