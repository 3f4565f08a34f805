"""Another system's predictions, read from a file and lined up with the labelled rows."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from docsieve.config.reading import ReadSettings
from docsieve.corpus.files import InputFile
from docsieve.corpus.labels import Labelling
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import FileError, Part, read_part
from docsieve.errors import DocsieveError
from docsieve.nightly.output import Output
from docsieve.progress import log
from docsieve.store.location import Location

# Before the label column, which may hold the truth.
_COLUMNS = ("prediction", "predictions", "predicted", "predicted_label", "pred", "pred_label", "y_pred")
_EXPORT_GUARD = re.compile(r"^'(?=\s*[=+\-@])")


@dataclass(frozen=True)
class Predictions:
    place: Location
    labels: list[list[str]]
    ids: Sequence[str | None] | None
    origins: list[tuple[str, int]] | None = None
    """Each row's source and row number, where docsieve made the predictions. Their order then means nothing."""

    @classmethod
    def of(cls, place: Location, table: pa.Table) -> Predictions:
        """From docsieve's own `id`, `source`, `row` and `label`."""
        labels = [own if isinstance(own, list) else [own] for own in table["label"].to_pylist()]
        return cls(place, labels, table["id"].to_pylist(), _origins(table))

    @classmethod
    def read(cls, place: Location, settings: ReadSettings, labelling: Labelling) -> Predictions:
        """From a file, or from the folder that `classify` wrote."""
        if place.is_dir() and (output := Output(place)).private.exists():
            files = find_files([output.predictions])
            tables = (file.location.read_table(["id", "source", "row", "label"]) for file in files)
            return cls.of(place, pa.concat_tables(tables))
        files, problems = find_files([place]), []
        for column in dict.fromkeys([*_COLUMNS, "label", settings.label_column]):
            # The reader wants a text. The id serves as one or, in a file without ids, the label does.
            for key in dict.fromkeys([settings.id_column or "id", "id", column]):
                reading = ReadSettings(text_columns=(key,), label_column=column, encoding=settings.encoding)
                try:
                    rows = [[_EXPORT_GUARD.sub("", cell or "") for cell in row] for row in _rows(files, reading)]
                except FileError as error:
                    problems.append(str(error))
                    continue
                if rows:
                    log.info('The other predictions are the column "%s" of %s', column, place)
                    keys, cells = zip(*rows, strict=True)
                    return cls(place, labelling.read(cells), None if key == column else keys)
        causes = [problem for problem in problems if not problem.startswith("No column") and "not text" not in problem]
        wanted = "--against takes a model, or a file with the columns id and prediction (or label)"
        raise DocsieveError(causes[0] if causes else f"{wanted}. {place} is neither.")

    def aligned(self, rows: pa.Table) -> pa.Table:
        """For labelled `rows`: by file and row, else by distinct ids, else in order."""
        ids, origins = rows["id"].to_pylist(), _origins(rows)
        if self.origins and not set(self.origins).isdisjoint(origins):
            return self._by(self.origins, origins, "in {0[0]}, row {0[1]}")
        both_have_ids = self.ids is not None and None not in self.ids and None not in ids
        if self.ids and both_have_ids and len(set(self.ids)) == len(self.ids):
            return self._by(self.ids, ids, 'with the id "{0}"')
        if self.origins is not None or len(ids) != len(self.labels) or (both_have_ids and list(self.ids or ()) != ids):
            raise DocsieveError(
                f"Cannot pair the {len(self.labels):,} predictions in {self.place} with the {len(ids):,} labelled "
                "rows. Give both files an id column with distinct values, or the same rows in the same order."
            )
        return _table(self.labels)

    def _by(self, keys: Sequence[Hashable], wanted: Sequence[Hashable], naming: str) -> pa.Table:
        known = dict(zip(keys, self.labels, strict=True))
        if missing := [key for key in wanted if key not in known]:
            raise DocsieveError(
                f"{self.place} has no prediction for {len(missing):,} of the {len(wanted):,} labelled rows, such as "
                f"the one {naming.format(missing[0])}. Both sides must answer for the same rows."
            )
        return _table([known[key] for key in wanted])


def _origins(table: pa.Table) -> list[tuple[str, int]]:
    return list(zip(table["source"].to_pylist(), table["row"].to_pylist(), strict=True))


def _rows(files: list[InputFile], reading: ReadSettings) -> Iterator[tuple[str, str | None]]:
    for file in files:
        for batch in read_part(Part(file), reading, labelled=True):
            yield from zip(batch.documents["text"].to_pylist(), batch.documents["label"].to_pylist(), strict=True)


def _table(labels: list[list[str]]) -> pa.Table:
    return pa.table({"label": pa.array(labels, pa.list_(pa.string()))})
