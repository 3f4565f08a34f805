"""Counts of words or n-grams, the vocabulary that they merge into, and TF-IDF edges from texts to it.

A vocabulary holds hashes, and only of what different texts share. A reply that quotes a ticket repeats each of its
words between the same neighbours. So a term is kept only if two texts have it after different words, and two texts
have it before different words.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from docsieve.corpus.arrays import to_numpy
from docsieve.store.location import Location
from docsieve.text.hashing import HashIndex
from docsieve.text.words import Words, hash_words

_MOST_COUNTED = 4_000_000  # Past this many distinct terms the rarest are forgotten, which bounds memory.
_BY_FREQUENCY = [("count", "descending"), ("hash", "ascending")]
_MERGING = {"count": "sum", "texts": "sum", "word": "min"} | {
    f"{side}_{end}": end for side in ("before", "after") for end in ("min", "max")
}


def occurrences(words: Words, hashes: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> pa.Table:
    """For each term and each text that has it: its `hash` and `count`, and the context `before` and `after` it.

    `firsts` and `lasts` are the positions in `words` at which the terms begin and end. `first` is one of them.
    """
    before, after = words.contexts()
    columns = {"hash": hashes, "text": words.owners[firsts], "before": before[firsts], "after": after[lasts]}
    least = [(name, "min") for name in ("before", "after", "first")]
    found = pa.table(columns | {"first": firsts}).group_by(["hash", "text"]).aggregate([*least, ([], "count_all")])
    return found.rename_columns({f"{name}_min": name for name, _ in least} | {"count_all": "count"})


def count_terms(found: pa.Table) -> pa.Table:
    """From `occurrences`, a row for each term, for `Vocabulary.from_counts`."""
    ends = [(side, end) for side in ("before", "after") for end in ("min", "max")]
    counted = found.group_by("hash").aggregate([("count", "sum"), ([], "count_all"), ("first", "min"), *ends])
    return counted.rename_columns({"count_sum": "count", "count_all": "texts", "first_min": "first"})


def word_occurrences(words: Words) -> pa.Table:
    positions = np.arange(len(words.hashes))
    return occurrences(words, words.hashes, positions, positions)


def count_words(words: Words) -> pa.Table:
    """`count_terms` of the words themselves, each with its spelling."""
    counted = count_terms(word_occurrences(words))
    return counted.append_column("word", pa.array(words.spell(counted["first"].to_numpy()), pa.large_string()))


@dataclass(frozen=True)
class Vocabulary:
    """The kept terms, most frequent first."""

    hashes: np.ndarray
    text_share: np.ndarray
    """(df + 1) / N for each term, over the N training texts. Its negative logarithm is the IDF."""
    words: pa.Array = None
    """Their spellings, which only the cache holds."""

    @classmethod
    def from_counts(
        cls, shards: Iterable[pa.Table], texts: int, min_count: int, max_words: int, stop_words: Sequence[str] = ()
    ) -> Vocabulary:
        waiting: list[pa.Table] = []
        for shard in shards:
            waiting.append(shard.drop_columns("first"))
            if sum(map(len, waiting)) > 2 * _MOST_COUNTED:
                waiting = [_merge(waiting).sort_by(_BY_FREQUENCY)[:_MOST_COUNTED]]
        field = pc.field
        shared = (field("before_min") != field("before_max")) & (field("after_min") != field("after_max"))
        wanted = (field("count") >= min_count) & ~field("hash").isin(hash_words(stop_words))
        kept = _merge(waiting).filter(shared & wanted).sort_by(_BY_FREQUENCY)[:max_words]
        return cls._of(kept.append_column("text_share", pa.array((kept["texts"].to_numpy() + 1) / texts)))

    @classmethod
    def read(cls, file: Location) -> Vocabulary:
        return cls._of(file.read_table())

    @classmethod
    def _of(cls, table: pa.Table) -> Vocabulary:
        words = table["word"].combine_chunks() if "word" in table.column_names else None
        hashes, shares = (
            np.concatenate([np.empty(0, kind), *map(to_numpy, table[name].chunks)])
            for name, kind in (("hash", np.uint64), ("text_share", float))
        )
        return cls(hashes, shares, words)

    def write(self, file: Location, *, spelled: bool = False) -> None:
        spellings = {"word": self.words} if spelled and self.words is not None else {}
        file.write_table(pa.table({"hash": self.hashes, "text_share": self.text_share} | spellings))

    def __len__(self) -> int:
        return len(self.hashes)

    @cached_property
    def idf(self) -> np.ndarray:
        """log(N / (df + 1)), and 0 for a term that is in every text."""
        return np.maximum(-np.log(self.text_share), 0).astype(np.float32)

    @cached_property
    def index(self) -> HashIndex:
        return HashIndex(self.hashes)

    def counts(self, words: Words) -> csr_array:
        """[texts, words]: how often each text has each word."""
        owners, ids = self.ids(words)
        return csr_array((np.ones(len(ids), np.float32), (owners.astype(np.int32), ids)), (len(words), len(self)))

    def ids(self, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """For each occurrence of a word of the vocabulary, its text and its position here."""
        ids = self.index.find(words.hashes)
        return words.owners[ids >= 0], ids[ids >= 0]

    def unknown(self, words: Words) -> np.ndarray:
        """How many of each text's words are outside the vocabulary."""
        return np.diff(np.searchsorted(np.flatnonzero(self.index.find(words.hashes) < 0), words.offsets))

    def tfidf(self, counts: csr_array) -> csr_array:
        """PaSIG's text-word edges: count / (the text's words in the vocabulary) x IDF."""
        edges = counts.copy()
        edges.data *= self.idf[edges.indices] / np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
        edges.eliminate_zeros()
        return edges


def _merge(tables: list[pa.Table]) -> pa.Table:
    merging = [(name, how) for name, how in _MERGING.items() if name in tables[0].column_names]
    merged = pa.concat_tables(tables).group_by("hash").aggregate(merging)
    return merged.rename_columns({f"{name}_{how}": name for name, how in merging}).select(tables[0].column_names)
