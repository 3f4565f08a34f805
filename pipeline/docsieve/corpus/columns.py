"""Finding the columns that the settings name among those that a file has."""

import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from docsieve.config.reading import ReadSettings
from docsieve.corpus.records import FileError

_USUAL_NAMES = {
    "--text-column": ("body", "content", "message", "description", "review", "sentence", "abstract", "comment"),
    "--label-column": ("labels", "class", "category", "target", "queue", "topic", "sentiment", "intent"),
}


def plain(name: str) -> str:
    """A column's name without the differences that people do not see or mean."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


@dataclass(frozen=True)
class Column:
    name: str | None
    """None when nobody asked for it. Its values are then null."""
    flag: str
    required: bool = True

    @property
    def is_label(self) -> bool:
        return self.flag == "--label-column"


@dataclass(frozen=True)
class Columns:
    """The columns to take from one file: the id, the texts, then `extra`."""

    source: str
    id: Column
    texts: tuple[Column, ...]
    extra: dict[str, Column]
    """By their names in the batch."""

    @classmethod
    def of(cls, source: str, settings: ReadSettings, labelled: bool = False, keep: Sequence[str] = ()) -> Columns:
        extra = {name: Column(name, "--keep") for name in keep}
        if labelled:
            extra["label"] = Column(settings.label_column, "--label-column")
            extra["group"] = Column(settings.group_column, "--group-column", settings.group_column is not None)
        identifier = Column(settings.id_column or "id", "--id-column", settings.id_column is not None)
        return cls(source, identifier, tuple(Column(name, "--text-column") for name in settings.text_columns), extra)

    @property
    def wanted(self) -> list[Column]:
        return [self.id, *self.texts, *self.extra.values()]

    def positions(self, names: Sequence[str]) -> list[int | None]:
        """Where each wanted column is among `names`. An exact match wins over one that ignores case and spaces."""
        plain_names = [plain(name) for name in names]
        positions: list[int | None] = []
        for column in self.wanted:
            found = [at for at, name in enumerate(names) if name == column.name]
            if not found and column.name is not None:
                target = plain(column.name)
                found = [at for at, name in enumerate(plain_names) if name == target]
            if len(found) > 1:
                raise FileError(f'{self.source} has {len(found)} columns named "{column.name}". Rename all but one.')
            positions.append(found[0] if found else None)
        return positions

    def missing(self, names: Sequence[str]) -> list[Column]:
        found = zip(self.wanted, self.positions(names), strict=True)
        return [column for column, position in found if position is None and column.required]

    def require(self, names: Sequence[str]) -> list[int | None]:
        """`positions`, for a file that must have every required column."""
        if missing := self.missing(names):
            raise self.not_found(missing[0], names)
        return self.positions(names)

    def not_found(self, column: Column, names: Sequence[str]) -> FileError:
        unused = {plain(name): name.strip() for name in names if name.strip()}
        for other in self.wanted:
            unused.pop(plain(other.name or ""), None)
        likely = get_close_matches(plain(column.name or ""), unused, n=1, cutoff=0.75)
        likely += [name for name in _USUAL_NAMES.get(column.flag, ()) if name in unused]
        guess = shlex.quote(unused[likely[0]]) if likely else "with one of them"
        listed = ", ".join(name.strip()[:40] for name in names[:40]) + (", ..." if len(names) > 40 else "")
        message = f'No column "{column.name}" in {self.source}. It has: {listed}. Try {column.flag} {guess}.'
        return FileError(message.encode(errors="replace").decode())

    def nested_labels(self) -> FileError:
        return FileError(
            f'The column "{self.extra["label"].name}" of {self.source} holds objects or nested lists, and a label is a '
            "string, a number or a list of those. Save it so, or name another column with --label-column."
        )
