"""Stages that turn training texts into a vocabulary and a sparse matrix of counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from docsieve.corpus.shards import Shard
from docsieve.store.arrays import read_sparse, write_sparse
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary, count_words
from docsieve.text.words import Splitter, Words, split_words
from docsieve.training.run import Run


@dataclass(frozen=True)
class Terms:
    """What a vocabulary is of."""

    key: Any = "words"
    """The cache key for `split` and `count`."""
    split: Splitter = split_words
    count: Callable[[Words], pa.Table] = count_words


def build_vocabulary(
    run: Run,
    terms: Terms,
    min_count: int,
    max_words: int,
    stop_words: Sequence[str] = (),
    splits: Sequence[str] = ("train",),
) -> Location:
    """The file of a `Vocabulary` with its spellings, which a saved model must not have: see `without_spellings`."""
    shards = [shard for split in splits for shard in run.corpus.shards[split]]

    def build(folder: Location) -> None:
        counts = (file.read_table() for file in run.map("Counting words", partial(_count, folder, terms), shards))
        vocabulary = Vocabulary.from_counts(counts, sum(map(len, shards)), min_count, max_words, stop_words)
        vocabulary.write(folder / "spelled.parquet", spelled=True)
        vocabulary.write(without_spellings(folder / "spelled.parquet"))
        (folder / "counts").remove()

    inputs = [run.corpus.text_key(*splits), terms.key, min_count, max_words, stop_words]
    return run.cache.stage("vocabulary", 3, inputs, build) / "spelled.parquet"


def without_spellings(vocabulary: Location) -> Location:
    return vocabulary.parent / "vocabulary.parquet"


def build_counts(run: Run, terms: Terms, vocabulary: Location) -> Location:
    """A folder with each training shard's [texts, words] counts, for `read_counts`."""

    def build(folder: Location) -> None:
        run.map("Building the matrix", partial(_tally, folder, terms.split, vocabulary), run.corpus.shards["train"])

    return run.cache.stage("matrix", 2, [run.corpus.text_key("train"), terms.key, vocabulary.parent.name], build)


def read_counts(folder: Location, shards: Sequence[Shard]) -> csr_array:
    """[the shards' texts, words]."""
    return vstack([read_sparse(folder / shard.name) for shard in shards], "csr", np.float32)


def _count(folder: Location, terms: Terms, shard: Shard) -> Location:
    (folder / "counts" / shard.name).write_table(terms.count(terms.split(shard.texts())))
    return folder / "counts" / shard.name


def _tally(folder: Location, split: Splitter, vocabulary: Location, shard: Shard) -> None:
    write_sparse(folder / shard.name, Vocabulary.read(vocabulary).counts(split(shard.texts())))
