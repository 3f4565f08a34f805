"""The rows that are inspected, and what is said of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from docsieve.corpus.records import EXCERPT_CHARACTERS

MOST_EXAMPLES = 20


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
