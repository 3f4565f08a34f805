"""Giving the rows of a corpus their classes: through the label map, and past the checks on what they look like."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from docsieve.config.reading import ReadSettings
from docsieve.corpus.classes import (
    check_learnable,
    check_no_artefacts,
    check_shared,
    class_names,
    class_spellings,
    like_empty_cells,
    look_alikes,
    quoted,
)
from docsieve.corpus.label_map import LabelMap
from docsieve.corpus.labels import Labelling, label_key, tidy_label
from docsieve.corpus.pieces import Piece
from docsieve.corpus.shards import Note

_PLACEHOLDERS = ("-1", "?")  # What GLUE and some competitions write in a test file that has no labels.


@dataclass(frozen=True)
class CorpusLabels:
    labelling: Labelling
    names: list[str]
    """The classes, in order."""
    of_cell: dict[str, list[str] | None]
    """For each distinct cell, its classes by name. None if it turns out to say that nobody has labelled the row."""
    splits: list[str]
    """Those of the data that have labels."""
    notes: list[Note]

    @classmethod
    def of(cls, pieces: Sequence[Piece], settings: ReadSettings, label_map: Mapping[str, str]) -> CorpusLabels:
        """The training rows alone decide how cells are read, and what the classes are."""
        cells: dict[str, Counter[str]] = {"train": Counter()}
        for piece in pieces:
            cells.setdefault(piece.split, Counter()).update(piece.rows["label"].to_pylist())
        labelling, renamed = labelling_of(cells["train"], settings), LabelMap(label_map)
        written = {cell: labelling.labels(cell) for own in cells.values() for cell in own}
        given = {cell: own and renamed(own) for cell, own in written.items()}
        counts = {split: _label_counts(own, given) for split, own in cells.items()}

        spellings = class_spellings(counts["train"])
        names = class_names(spellings)
        column = describe_label_column(settings)
        check_no_artefacts(names, column)
        sizes = (sum(counts["train"][label] for label in own) for own in spellings)
        check_learnable(dict(zip(names, sizes, strict=True)), column)
        splits = [split for split, own in counts.items() if own.keys() - set(_PLACEHOLDERS).difference(names)]
        for split in splits[1:]:
            check_shared(counts[split], names, f"the {split} split", "the training split")

        by_key = {label_key(name): name for name in names}
        named = {
            cell: own and [by_key.get(label_key(label), label.strip()) for label in own] for cell, own in given.items()
        }
        in_no_class = sum(rows for cell, rows in cells["train"].items() if given[cell] == [])
        notes = [*_spelling_notes(spellings, names), *_label_map_notes(label_map, cells, written, given)]
        notes += _perhaps_unlabelled_notes(names, in_no_class)
        return cls(labelling, names, named, splits, notes)

    def has_label(self, piece: Piece) -> np.ndarray:
        return np.array([self.of_cell[cell] is not None for cell in piece.rows["label"].to_pylist()], bool)

    def of_rows(self, piece: Piece) -> list[list[str]]:
        return [self.of_cell[cell] or [] for cell in piece.rows["label"].to_pylist()]


def labelling_of(cells: Iterable[str], settings: ReadSettings, several: bool = False) -> Labelling:
    """`several` says that a text may have any number of labels, even if none of these has."""
    found = Labelling.of(cells, settings.label_separator, columns=not isinstance(settings.label_column, str))
    return replace(found, several=found.several or several)


def describe_label_column(settings: ReadSettings) -> str:
    names = settings.label_column
    return f'the column "{names}"' if isinstance(names, str) else f"the columns {quoted(names)}"


def _label_counts(cells: Counter[str], labels: Mapping[str, list[str] | None]) -> Counter[str]:
    counts = Counter[str]()
    for cell, rows in cells.items():
        for label in labels[cell] or ():
            counts[label] += rows
    return counts


def _spelling_notes(spellings: list[list[str]], names: list[str]) -> Iterator[Note]:
    if varied := [own for own in spellings if len(set(map(tidy_label, own))) > 1]:
        yield Note(
            "spellings", len(varied), f"Classes that are spelled in several ways, and count as one: {varied[:5]}."
        )
    if alike := look_alikes(names):
        message = f"These count as different classes. If they are one, spell them alike: {alike[:5]}."
        yield Note("look_alikes", len(alike), message)


def _perhaps_unlabelled_notes(names: list[str], in_no_class: int) -> Iterator[Note]:
    fix = "If nobody has labelled those rows, leave their cells empty."
    if marks := like_empty_cells(names):
        yield Note("like_empty_cells", len(marks), f"These count as classes: {quoted(marks)}. {fix}")
    if in_no_class:
        message = f"Rows with an empty list or only zeros are learned as being in no class: {in_no_class:,}. {fix}"
        yield Note("in_no_class", in_no_class, message)


def _label_map_notes(
    label_map: Mapping[str, str],
    cells: Mapping[str, Counter[str]],
    before: Mapping[str, list[str] | None],
    after: Mapping[str, list[str] | None],
) -> Iterator[Note]:
    if not label_map:
        return
    changed = sum(rows for own in cells.values() for cell, rows in own.items() if before[cell] != after[cell])
    yield Note("label_map", changed, f"The label map changed the labels of {changed:,} rows.", warns=False)
    present = {label_key(label) for own in before.values() for label in own or ()}
    if unused := [old for old in label_map if label_key(old) not in present]:
        yield Note("unused_label_map", len(unused), f"No row has these names of the label map: {quoted(unused, 10)}.")
