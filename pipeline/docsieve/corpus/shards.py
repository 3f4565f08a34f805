"""A labelled corpus as the later stages read it: Parquet shards, split by split.

A shard has `text`, `label` (a list of names), `class`, the keys `hash` (of the text) and `group`, and where each row
came from: `id`, `input` and `row`. A shard of unlabelled texts has only `text`.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus.labels import Labelling, label_key
from docsieve.corpus.splits import stratified_folds
from docsieve.store.digests import digest
from docsieve.store.location import Location

UNLABELLED = "unlabelled"

type ShardEntry = dict[str, str | int]
"""What a stage's index says of one shard."""


@dataclass(frozen=True)
class Shard:
    file: Location
    rows: int
    digest: str
    """Of its texts, classes and groups."""
    name: str
    """Such as `train-00003`. A stage names its own file for this shard after it."""
    text_digest: str

    def __len__(self) -> int:
        return self.rows

    def texts(self) -> pa.Array:
        return self.file.read_table(["text"])["text"].combine_chunks()


@dataclass(frozen=True)
class Input:
    """One file that a corpus was read from."""

    role: str
    """`train`, `validation`, `test`, `corrections`, `label_map` or `unlabelled`."""
    source: str
    digest: str
    rows: int
    """Those that could be used."""


@dataclass(frozen=True)
class Note:
    """Something that the user should know about the data."""

    kind: str
    count: int
    message: str
    warns: bool = True


@dataclass(frozen=True)
class Corpus:
    labels: tuple[str, ...]
    shards: dict[str, tuple[Shard, ...]]
    """For `train`, `validation`, `test` and `unlabelled`. All but the first may be empty."""
    left_out: dict[str, int]
    """Rows that no labelled split has, by reason."""
    notes: tuple[Note, ...]
    labelling: Labelling
    validation_was_cut: bool
    """From the training file, as the data had no validation split."""
    label_map: dict[str, str] = field(default_factory=dict)
    """Old names to new ones. It has been applied to every split."""
    inputs: tuple[Input, ...] = ()

    def key(self, *splits: str) -> str:
        """Names the content of those splits, for a stage's inputs. Stages that learn never name `test`."""
        return digest([self.labels, {split: [shard.digest for shard in self.shards[split]] for split in splits}])

    def text_key(self, *splits: str) -> str:
        """Like `key`, for a stage that reads no label. Correcting labels and merging classes leave it as it is."""
        return digest({split: [shard.text_digest for shard in self.shards[split]] for split in splits})

    def rows(self, split: str) -> int:
        return sum(shard.rows for shard in self.shards[split])

    def folds(self, count: int) -> np.ndarray:
        """For each training row and then each validation row, a fold below `count`, stratified by class.

        Copies, near copies and groups share a fold. A class with one group is in one fold, and so in no other.
        """
        splits = ("train", "validation")
        groups = np.array([key for split in splits for key in self.column(split, "group")])
        return stratified_folds(np.concatenate([self.main_classes(split) for split in splits]), groups, count)

    def classes(self, split: str) -> np.ndarray:
        """Each row's position in `labels`, or -1 for a label that training lacks.

        With several labels per text, a [rows, labels] matrix of booleans.
        """
        return class_array(self.column(split, "class"), len(self.labels), self.labelling.several)

    def main_classes(self, split: str) -> np.ndarray:
        """For what needs one class for each row. Of several it is the rarest in training, and of none -1."""
        if (classes := self.classes(split)).ndim == 1:
            return classes
        by_rarity = np.argsort(self.classes("train").sum(axis=0), kind="stable")
        return np.where(classes.any(axis=1), by_rarity[classes[:, by_rarity].argmax(axis=1)], -1)

    def truth(self, split: str) -> list[list[str]]:
        """Each row's labels, by name. Those of a held-out split may include some that training lacks."""
        return self.column(split, "label")

    def texts(self, split: str, rows: np.ndarray) -> pa.Array:
        """Those rows' texts, for ascending `rows`."""
        found = [shard.texts().take(own) for shard, own in pick_rows(self.shards[split], rows)]
        return pa.concat_arrays([pa.array([], pa.large_string()), *found])

    def column(self, split: str, name: str) -> list:
        return [value for shard in self.shards[split] for value in shard.file.read_table([name])[name].to_pylist()]


def write_shard(folder: Location, name: str, table: pa.Table) -> ShardEntry:
    """Its digests are of the content, so that neither a row's id nor the file's format is part of a stage's key."""
    (folder / name).write_table(table)
    state = hashlib.sha256(pc.binary_length(table["text"]).to_numpy().tobytes())
    for text in table["text"].cast(pa.large_binary()).to_pylist():
        state.update(text)
    texts = state.hexdigest()[:32]
    learned = [table[column].to_pylist() for column in ("class", "group") if column in table.column_names]
    return {"file": name, "rows": len(table), "digest": digest([texts, learned]), "text_digest": texts}


def read_shards(folder: Location, split: str, entries: Sequence[ShardEntry]) -> tuple[Shard, ...]:
    return tuple(
        Shard(
            folder / str(own["file"]), int(own["rows"]), str(own["digest"]), f"{split}-{n:05}", str(own["text_digest"])
        )
        for n, own in enumerate(entries)
    )


def class_column(given: Sequence[Sequence[str]], labels: Sequence[str], several: bool) -> pa.Array:
    """`class_numbers` of each text's label, or a list of them. Unless `several`, a text without exactly one has -1."""
    if not several:
        return pa.array(class_numbers([own[0] if len(own) == 1 else "" for own in given], labels))
    numbers = pa.array(class_numbers([label for own in given for label in own], labels))
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, given)], dtype=np.int32), numbers)


def class_array(column: list, classes: int, several: bool) -> np.ndarray:
    """The values of a `class_column`, as training takes them."""
    if not several:
        return np.array(column, np.int64)
    matrix = np.zeros((len(column), classes + 1), bool)  # The last is for -1.
    matrix[np.repeat(np.arange(len(column)), [*map(len, column)]), [n for own in column for n in own]] = True
    return np.ascontiguousarray(matrix[:, :-1])


def truth_matrix(classes: np.ndarray, count: int) -> np.ndarray:
    """A `class_array` as [rows, classes] booleans, however many labels a text has."""
    return classes if classes.ndim == 2 else classes[:, None] == np.arange(count)


def sample_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    """Ascending, and spread over the whole split, which may be sorted by label."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])


def pick_rows[Piece: Sized](pieces: Iterable[Piece], rows: np.ndarray) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each of consecutive pieces that has some of these ascending rows, and their positions in it."""
    start = 0
    for piece in pieces:
        if len(own := rows[(start <= rows) & (rows < start + len(piece))]):
            yield piece, own - start
        start += len(piece)


def class_numbers(given: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """The position in `labels` of each given label, however it is spelled, or -1."""
    known = {label_key(label): number for number, label in enumerate(labels)}
    numbers = {label: known.get(label_key(label), -1) for label in set(given)}
    return np.array([numbers[label] for label in given], np.int64)
