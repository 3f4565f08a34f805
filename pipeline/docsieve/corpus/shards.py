"""A labelled corpus as the later stages read it: Parquet shards with `text`, `label` and `class`, split by split."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from docsieve.corpus.labels import Labelling
from docsieve.corpus.splits import label_key
from docsieve.store.digests import digest
from docsieve.store.location import Location


@dataclass(frozen=True)
class Shard:
    file: Location
    rows: int
    digest: str
    name: str
    """Such as `train-00003`. A stage names its own file for this shard after it."""

    def __len__(self) -> int:
        return self.rows

    def texts(self) -> pa.Array:
        return self.file.read_table(["text"])["text"].combine_chunks()


@dataclass(frozen=True)
class Corpus:
    labels: tuple[str, ...]
    shards: dict[str, tuple[Shard, ...]]
    """For `train`, `validation` and `test`. The last two may be empty."""
    left_out: dict[str, int]
    """Rows that no split has, by reason."""
    notes: tuple[str, ...]
    """What the user should know about the data."""
    labelling: Labelling
    validation_was_cut: bool
    """From the training file, as the data had no validation split."""

    @classmethod
    def read(cls, folder: Location) -> Corpus:
        index = (folder / "corpus.json").read_json()
        shards = {
            split: tuple(
                Shard(folder / entry["file"], entry["rows"], entry["digest"], f"{split}-{number:05}")
                for number, entry in enumerate(entries)
            )
            for split, entries in index["shards"].items()
        }
        labels, notes, labelling = tuple(index["labels"]), tuple(index["notes"]), Labelling(**index["labelling"])
        return cls(labels, shards, index["left_out"], notes, labelling, index["validation_was_cut"])

    def key(self, *splits: str) -> str:
        """Names the content of those splits, for a stage's inputs. Stages that learn never name `test`."""
        return digest([self.labels, {split: [shard.digest for shard in self.shards[split]] for split in splits}])

    def rows(self, split: str) -> int:
        return sum(shard.rows for shard in self.shards[split])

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
        """Each row's labels, as the data spells them."""
        return self.labelling.read(self.column(split, "label"))

    def texts(self, split: str, rows: np.ndarray) -> pa.Array:
        """Those rows' texts, for ascending `rows`."""
        found = [shard.texts().take(own) for shard, own in pick_rows(self.shards[split], rows)]
        return pa.concat_arrays([pa.array([], pa.large_string()), *found])

    def column(self, split: str, name: str) -> list:
        return [value for shard in self.shards[split] for value in shard.file.read_table([name])[name].to_pylist()]


def class_column(given: Sequence[Sequence[str]], labels: Sequence[str], several: bool) -> pa.Array:
    """`class_numbers` of each text's label, or a list of them."""
    numbers = pa.array(class_numbers([label for own in given for label in own], labels))
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, given)], dtype=np.int32), numbers) if several else numbers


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
