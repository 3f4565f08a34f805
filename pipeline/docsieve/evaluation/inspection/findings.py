"""The rows that are inspected, and what is said of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from docsieve.corpus.records import EXCERPT_CHARACTERS
from docsieve.corpus.shards import Corpus
from docsieve.corpus.splits import SPLITS

MOST_EXAMPLES = 20
_SAMPLE_TEXTS = 50_000
_SAMPLE_BYTES = 48 << 20


@dataclass(frozen=True)
class Example:
    id: str | None
    source: str
    row: int
    split: str
    labels: list[str]
    text: str | None
    """Its start, if the row is in the sample."""
    note: str = ""


@dataclass(frozen=True)
class Finding:
    kind: str
    count: int
    message: str
    examples: list[Example] = field(default_factory=list)


@dataclass(frozen=True)
class Rows:
    """Every labelled row, in the split that `train` would put it in."""

    table: pa.Table
    """`id`, `source`, `row`, `split`, the text's `hash`, and the `text` itself or null."""
    labels: list[list[str]]
    """Each class by one spelling."""
    several: bool

    @classmethod
    def of(cls, corpus: Corpus) -> Rows:
        sources, tables = pa.array([own.source for own in corpus.inputs]), []
        share, texts, size = 1.0, 0, 0
        for split in SPLITS:
            for shard in corpus.shards[split]:
                rows = shard.file.read_table(["id", "input", "row", "hash", "text"])
                places = {"source": sources.take(rows["input"]), "split": pa.repeat(split, len(rows))}
                tables.append(
                    _sampled(pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | places), share)
                )
                texts, size = texts + len(rows), size + rows["text"].nbytes
                if (fitting := min(_SAMPLE_TEXTS / texts, _SAMPLE_BYTES / size)) < share:
                    share = 0.8 * fitting
                    tables = [_sampled(table, share) for table in tables]
        labels = [own for split in SPLITS for own in corpus.truth(split)]
        return cls(pa.concat_tables(tables), labels, corpus.labelling.several)

    @property
    def splits(self) -> np.ndarray:
        return self.table["split"].to_numpy()

    @property
    def sampled(self) -> np.ndarray:
        """The rows whose text is at hand."""
        return np.flatnonzero(self.table["text"].is_valid().to_numpy())

    def texts(self, rows: np.ndarray) -> pa.Array:
        return self.table["text"].take(rows).combine_chunks()

    def examples(self, noted: Iterable[tuple[int, str]]) -> list[Example]:
        found = []
        for _, (number, note) in zip(range(MOST_EXAMPLES), noted, strict=False):
            row = self.table.slice(number, 1).to_pylist()[0]
            text = row["text"] and row["text"][:EXCERPT_CHARACTERS]
            found.append(Example(row["id"], row["source"], row["row"], row["split"], self.labels[number], text, note))
        return found


def _sampled(table: pa.Table, share: float) -> pa.Table:
    """Keeps the texts of that share of the rows, by the low bits of their hash, as the high ones choose the split."""
    kept = table["hash"].to_numpy() * 2**20 % 1 < share
    texts = table["text"].take(pa.array(np.arange(len(table)), mask=~kept))
    return table.set_column(table.column_names.index("text"), "text", texts)
