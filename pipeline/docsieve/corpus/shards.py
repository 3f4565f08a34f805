"""A labelled corpus as the later stages read it: Parquet shards with `text`, `label` and `class`, split by split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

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

    @classmethod
    def read(cls, folder: Location) -> "Corpus":
        index = (folder / "corpus.json").read_json()
        shards = {
            split: tuple(
                Shard(folder / entry["file"], entry["rows"], entry["digest"], f"{split}-{number:05}")
                for number, entry in enumerate(entries)
            )
            for split, entries in index["shards"].items()
        }
        return cls(tuple(index["labels"]), shards, index["left_out"], tuple(index["notes"]))

    def key(self, *splits: str) -> str:
        """Names the content of those splits, for a stage's inputs. Stages that learn never name `test`."""
        return digest([self.labels, {split: [shard.digest for shard in self.shards[split]] for split in splits}])

    def rows(self, split: str) -> int:
        return sum(shard.rows for shard in self.shards[split])

    def classes(self, split: str) -> np.ndarray:
        """Each row's position in `labels`, or -1 for a label that training lacks."""
        return np.array(self.column(split, "class"), np.int64)

    def column(self, split: str, name: str) -> list:
        return [value for shard in self.shards[split] for value in shard.file.read_table([name])[name].to_pylist()]


def class_numbers(given: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """The position in `labels` of each given label, however it is spelled, or -1."""
    known = {label_key(label): number for number, label in enumerate(labels)}
    numbers = {label: known.get(label_key(label), -1) for label in set(given)}
    return np.array([numbers[label] for label in given], np.int64)
