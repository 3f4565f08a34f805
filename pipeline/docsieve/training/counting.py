"""Stages that turn the training split's words into a vocabulary and a sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from docsieve.corpus.shards import Shard
from docsieve.store.arrays import read_sparse, write_sparse
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary, count_words
from docsieve.text.words import Splitter
from docsieve.training.run import Run


@dataclass(frozen=True)
class Splitting:
    split: Splitter
    key: Any
    """Names the splitter and its version, for the cache."""


def build_vocabulary(
    run: Run, splitting: Splitting, min_count: int, max_words: int, stop_words: Sequence[str] = ()
) -> Location:
    """The file of a `Vocabulary`, from the training split alone."""

    def build(folder: Location) -> None:
        count = partial(_count, folder / "counts", splitting.split)
        counts = (file.read_table() for file in run.map("Counting words", count, run.corpus.shards["train"]))
        vocabulary = Vocabulary.from_counts(counts, run.corpus.rows("train"), min_count, max_words, stop_words)
        vocabulary.write(folder / "vocabulary.parquet")
        (folder / "counts").remove()

    inputs = [run.corpus.key("train"), splitting.key, min_count, max_words, stop_words]
    return run.cache.stage("vocabulary", 1, inputs, build) / "vocabulary.parquet"


def build_counts(run: Run, splitting: Splitting, vocabulary: Location) -> Location:
    """A folder with each training shard's [texts, words] counts, for `read_counts`."""

    def build(folder: Location) -> None:
        run.map("Building the matrix", partial(_tally, folder, splitting.split, vocabulary), run.corpus.shards["train"])

    return run.cache.stage("matrix", 1, [run.corpus.key("train"), splitting.key, vocabulary.parent.name], build)


def read_counts(folder: Location, shards: Sequence[Shard]) -> csr_array:
    """[training texts, words]."""
    return vstack([read_sparse(folder / shard.name) for shard in shards], "csr", np.float32)


def _count(folder: Location, split: Splitter, shard: Shard) -> Location:
    (folder / shard.name).write_table(count_words(split(shard.texts())))
    return folder / shard.name


def _tally(folder: Location, split: Splitter, vocabulary: Location, shard: Shard) -> None:
    write_sparse(folder / shard.name, Vocabulary.read(vocabulary).counts(split(shard.texts())))
