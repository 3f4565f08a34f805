"""Word counts, the vocabulary that they merge into, and TF-IDF edges from texts to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from docsieve.store.location import Location
from docsieve.text.words import Words

_MOST_COUNTED = 4_000_000  # Past this many distinct words the rarest are forgotten, which bounds memory.
_COUNTS = pa.schema({"word": pa.large_string(), "count": pa.int64(), "texts": pa.int64()})
_BY_FREQUENCY = [("count", "descending"), ("word", "ascending")]


def count_words(lists: pa.Array) -> pa.Table:
    """For each `word`, its occurrences (`count`) and the number of `texts` that have it."""
    words = Words.of(lists)
    matrix = tally(words.owners, words.codes, (len(lists), len(words.distinct)))
    counts, texts = (np.bincount(codes, minlength=len(words.distinct)) for codes in (words.codes, matrix.indices))
    return pa.table([words.distinct, counts, texts], schema=_COUNTS)


class Index:
    """Words' positions in a list. Arrow's `index_in` would hash the whole list again at each call."""

    def __init__(self, words: pa.Array) -> None:
        self._positions = dict(zip(words.to_pylist(), range(len(words)), strict=True))

    def ids(self, distinct: pa.Array) -> np.ndarray:
        """-1 for a word that is not in the list."""
        return np.fromiter(map(self._positions.get, distinct.to_pylist(), repeat(-1)), np.int64, len(distinct))


@dataclass(frozen=True)
class Vocabulary:
    """The kept words, most frequent first."""

    words: pa.Array
    text_share: np.ndarray
    """(df + 1) / N for each word, over the N training texts. Its negative logarithm is the IDF."""

    @classmethod
    def from_counts(
        cls, shards: Iterable[pa.Table], texts: int, min_count: int, max_words: int, stop_words: Sequence[str] = ()
    ) -> Vocabulary:
        merged, waiting = _COUNTS.empty_table(), []
        for shard in shards:
            waiting.append(shard)
            if sum(map(len, waiting)) > _MOST_COUNTED:
                merged, waiting = _merge([merged, *waiting]), []
                if len(merged) > _MOST_COUNTED:
                    merged = merged.sort_by(_BY_FREQUENCY)[:_MOST_COUNTED]
        stopped = pc.field("word").isin(pa.array(stop_words, pa.large_string()))
        kept = _merge([merged, *waiting]).filter((pc.field("count") >= min_count) & ~stopped)
        kept = kept.sort_by(_BY_FREQUENCY)[:max_words]
        return cls(kept["word"].combine_chunks(), (kept["texts"].to_numpy() + 1) / texts)

    @classmethod
    def read(cls, file: Location) -> Vocabulary:
        table = file.read_table()
        return cls(table["word"].combine_chunks(), table["text_share"].to_numpy())

    def write(self, file: Location) -> None:
        file.write_table(pa.table({"word": self.words, "text_share": self.text_share}))

    def __len__(self) -> int:
        return len(self.words)

    @property
    def idf(self) -> np.ndarray:
        """log(N / (df + 1)), and 0 for a word that is in every text."""
        return np.maximum(-np.log(self.text_share), 0).astype(np.float32)

    @cached_property
    def _index(self) -> Index:
        return Index(self.words)

    def counts(self, lists: pa.Array) -> csr_array:
        """[texts, words]: how often each text has each word."""
        owners, ids = self.ids(Words.of(lists))
        return tally(owners, ids, (len(lists), len(self)))

    def ids(self, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """For each occurrence of a word of the vocabulary, its text and its position here."""
        ids = self._index.ids(words.distinct)[words.codes]
        return words.owners[ids >= 0], ids[ids >= 0]

    def unknown(self, words: Words) -> np.ndarray:
        """How many of each text's words are outside the vocabulary."""
        return words.lengths - np.bincount(self.ids(words)[0], minlength=len(words.lengths))

    def tfidf(self, counts: csr_array) -> csr_array:
        """PaSIG's text-word edges: count / (the text's words in the vocabulary) x IDF."""
        edges = counts.copy()
        edges.data *= self.idf[edges.indices] / np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
        edges.eliminate_zeros()
        return edges


def tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: np.ndarray | None = None) -> csr_array:
    """The sum of the `values`, or of ones, in each cell."""
    values = np.ones(len(rows), np.float32) if values is None else values
    return csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def _merge(tables: list[pa.Table]) -> pa.Table:
    summed = pa.concat_tables(tables).group_by("word").aggregate([("count", "sum"), ("texts", "sum")])
    return summed.select(["word", "count_sum", "texts_sum"]).rename_columns(_COUNTS.names)
