"""Another system's predictions, read from a file and lined up with the labelled rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from docsieve.config.reading import ReadSettings
from docsieve.corpus.files import InputFile, find_files
from docsieve.corpus.labels import Labelling
from docsieve.corpus.reader import FileError, Part, read_part
from docsieve.errors import DocsieveError
from docsieve.store.location import Location

_COLUMNS = ("prediction", "predicted", "predicted_label")  # Before the label column, which may hold the truth.
_EXPORT_GUARD = re.compile(r"^'(?=\s*[=+\-@])")


@dataclass(frozen=True)
class Predictions:
    place: Location
    ids: list[str] | None
    labels: list[list[str]]

    @classmethod
    def read(cls, place: Location, settings: ReadSettings, labelling: Labelling) -> "Predictions":
        """From a file, or from the folder that `classify` wrote."""
        ours = place.is_dir() and (place / "_docsieve").exists()
        files, problems = find_files([place / "predictions" if ours else place]), []
        for column in dict.fromkeys([*_COLUMNS, "label", settings.label_column]):
            # The reader wants a text. The id serves as one or, in a file without ids, the label does.
            for key in dict.fromkeys([settings.id_column or "id", "id", column]):
                reading = ReadSettings(text_columns=(key,), label_column=column, encoding=settings.encoding)
                try:
                    rows = list(_rows(files, reading))
                except FileError as error:
                    problems.append(error)
                    continue
                if rows:
                    keys, cells = (
                        [_EXPORT_GUARD.sub("", cell or "") for cell in own] for own in zip(*rows, strict=True)
                    )
                    return cls(place, None if key == column else keys, labelling.read(cells))
        causes = [str(error) for error in problems if not str(error).startswith("No column")]
        raise DocsieveError(
            causes[0]
            if causes
            else f"--against takes a model, or a file with a column prediction or label. {place} is neither."
        )

    def aligned(self, ids: pa.ChunkedArray) -> pa.Table:
        """By id where both sides have distinct ones, or else in order."""
        wanted = ids.to_pylist()
        if self.ids and None not in wanted and len(set(self.ids)) == len(self.ids):
            by_id = dict(zip(self.ids, self.labels, strict=True))
            if missing := [key for key in wanted if key not in by_id]:
                raise DocsieveError(
                    f"{self.place} has no prediction for {len(missing):,} of the {len(wanted):,} labelled rows, such "
                    f'as the one with the id "{missing[0]}". Both sides must answer for the same rows.'
                )
            return _table([by_id[key] for key in wanted])
        if len(wanted) != len(self.labels) or (self.ids and None not in wanted and self.ids != wanted):
            raise DocsieveError(
                f"Cannot pair the {len(self.labels):,} predictions in {self.place} with the {len(wanted):,} labelled "
                "rows. Give both files an id column with distinct values, or the same rows in the same order."
            )
        return _table(self.labels)


def _rows(files: list[InputFile], reading: ReadSettings) -> Iterator[tuple[str, str | None]]:
    for file in files:
        for batch in read_part(Part(file), reading, labelled=True):
            yield from zip(batch.documents["text"].to_pylist(), batch.documents["label"].to_pylist(), strict=True)


def _table(labels: list[list[str]]) -> pa.Table:
    return pa.table({"label": pa.array(labels, pa.list_(pa.string()))})
