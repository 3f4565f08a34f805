"""The labelled rows that a model is scored on, read as `train` reads them."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.config.reading import ReadSettings
from docsieve.corpus.classes import check_no_artefacts, check_shared
from docsieve.corpus.corpus_labels import describe_label_column, labelling_of
from docsieve.corpus.files import InputFile
from docsieve.corpus.label_map import LabelMap
from docsieve.corpus.labelled_rows import NO_LABEL, check_readable, describe_left_out, labelled_rows
from docsieve.corpus.labels import Labelling, label_key
from docsieve.corpus.reader import Part
from docsieve.corpus.records import EXCERPT_CHARACTERS
from docsieve.errors import DocsieveError

type TextKeys = Callable[[pa.Array], np.ndarray]
"""Gives equal texts equal numbers."""


def places_of(rows: pa.Table) -> list[tuple[str, int]]:
    return list(zip(rows["source"].to_pylist(), rows["row"].to_pylist(), strict=True))


@dataclass(frozen=True)
class Truth:
    rows: pa.Table
    """`id`, `source`, `row`, the start of the `text` and the whole text's `key`."""
    labels: list[list[str]]
    labelling: Labelling
    left_out: Counter[str]

    @classmethod
    def read(cls, files: Sequence[InputFile], settings: ReadSettings, several: bool, text_keys: TextKeys) -> Truth:
        """`several` says whether the model may give a text any number of labels, none included."""
        tables, left_out = [], Counter[str]()
        for rows in labelled_rows(map(Part, files), settings, left_out):
            texts = rows["text"].combine_chunks()
            table = rows.select(["id", "source", "row", "label"]).append_column("key", [text_keys(texts)])
            tables.append(table.append_column("text", pc.utf8_slice_codeunits(texts, 0, EXCERPT_CHARACTERS)))
        check_readable(sum(map(len, tables)), left_out, "the labelled data")
        if not tables:
            column = describe_label_column(settings)
            raise DocsieveError(f"No row has both a text and a value in {column}. Name another with --label-column.")
        rows = pa.concat_tables(tables)
        cells = rows["label"].to_pylist()
        labelling = labelling_of(cells, settings, several)
        known = {cell: labelling.labels(cell) for cell in set(cells)}
        unlabelled = [known[cell] is None or not (known[cell] or several) for cell in cells]
        truth = cls(rows.drop_columns("label"), [known[cell] or [] for cell in cells], labelling, left_out)
        return truth.without(np.array(unlabelled), NO_LABEL)

    @property
    def places(self) -> list[tuple[str, int]]:
        return places_of(self.rows)

    def renamed(self, label_map: LabelMap) -> Truth:
        return replace(self, labels=label_map.each(self.labels))

    def check_classes(self, classes: Collection[str], settings: ReadSettings) -> None:
        """Refuse labels that the model's `classes` can never match, because of how they are named or written."""
        given, known = {label for own in self.labels for label in own}, set(map(label_key, classes))
        if unknown := sorted(label for label in given if label_key(label) not in known):
            check_no_artefacts(unknown, describe_label_column(settings), beside=classes)
        check_shared(given, classes, "the labelled rows", "the model")

    def without(self, dropped: np.ndarray, reason: str) -> Truth:
        left_out = self.left_out + Counter({reason: int(dropped.sum())})
        if dropped.all():
            raise DocsieveError(
                f"No row is left to score. {describe_left_out(left_out)} Give labelled rows that are new to the model."
            )
        labels = [own for own, drop in zip(self.labels, dropped.tolist(), strict=True) if not drop]
        return replace(self, rows=self.rows.filter(~dropped), labels=labels, left_out=left_out)
