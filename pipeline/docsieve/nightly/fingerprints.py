"""What identifies an input's content, whatever its path and time. It is made of hashes, and holds no text."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from docsieve.corpus.batches import Batch
from docsieve.corpus.hashes import text_hashes
from docsieve.store.location import Location

SAMPLE = 128
"""A share that is estimated from this many texts has a standard error of at most 4.5 points."""
_BLOCK_BYTES = 4 << 20


class BatchContent(NamedTuple):
    hashes: np.ndarray
    """Of each text."""
    fields: bytes
    """A digest of all else that the results take from the batch: ids, row numbers, kept columns and rejected rows."""

    @classmethod
    def of(cls, batch: Batch, fields: pa.Table) -> BatchContent:
        serialized = pa.BufferOutputStream()
        for table in (fields, batch.rejected.drop_columns("source")):
            if len(table):
                with pa.ipc.new_stream(serialized, table.schema) as writer:
                    writer.write_table(table)
        return cls(text_hashes(batch.documents["text"]), hashlib.sha256(serialized.getvalue()).digest())

    @property
    def digest(self) -> str:
        return _digest([self.hashes, self.fields])


class Fingerprint(NamedTuple):
    texts: str
    """A digest of the texts' hashes, in order. Files that agree in it get the same answers."""
    fields: str
    sample: str
    """In base64, the hashes of up to `SAMPLE` texts in order, or the `SAMPLE` smallest distinct hashes of more."""

    @property
    def sampled(self) -> np.ndarray:
        return np.frombuffer(b64decode(self.sample), np.uint64)


class Fingerprinter:
    """Takes a file's batches in order. Once the hashes outnumber the sample, it writes them all to `store`."""

    def __init__(self, store: Location | None, stack: ExitStack) -> None:
        self._store, self._stack = store, stack
        self._stream: pa.NativeFile | None = None
        self._texts, self._fields = hashlib.sha256(), hashlib.sha256()
        self._sample = np.empty(0, np.uint64)
        self.count = 0

    def add(self, content: BatchContent) -> None:
        hashes = content.hashes
        self._texts.update(hashes)
        self._fields.update(content.fields)
        if self._store and self.count + len(hashes) > SAMPLE:
            if self._stream is None:
                self._stream = self._stack.enter_context(self._store.writing())
                self._stream.write(self._sample)
            self._stream.write(hashes)
        is_full = self.count > SAMPLE and len(self._sample) == SAMPLE
        self._sample = np.concatenate([self._sample, hashes[hashes < self._sample[-1]] if is_full else hashes])
        self.count += len(hashes)
        if self.count > SAMPLE:
            self._sample = np.unique(self._sample)[:SAMPLE]

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(
            self._texts.hexdigest()[:16], self._fields.hexdigest()[:16], b64encode(self._sample).decode()
        )


class TextHashes(NamedTuple):
    """The hashes of one input's texts, in order."""

    fingerprint: Fingerprint
    texts: int
    store: Location

    def blocks(self, limit: int | None = None) -> Iterator[np.ndarray]:
        """The first `limit` hashes, or all."""
        if self.texts <= SAMPLE:
            yield self.fingerprint.sampled[:limit]
            return
        left = 8 * (self.texts if limit is None else limit)
        with self.store.open() as stream:
            while block := stream.read(min(left, _BLOCK_BYTES)):
                left -= len(block)
                yield np.frombuffer(block, np.uint64, len(block) // 8)

    def start_with(self, other: Fingerprint, texts: int) -> bool:
        """Whether the first of them are all those of another input, which has that many."""
        try:
            return _digest(self.blocks(texts)) == other.texts
        except FileNotFoundError:
            return False

    def are_intact(self) -> bool:
        return self.start_with(self.fingerprint, self.texts)


def _digest(blocks: Iterable[np.ndarray | bytes]) -> str:
    state = hashlib.sha256()
    for block in blocks:
        state.update(block)
    return state.hexdigest()[:16]
