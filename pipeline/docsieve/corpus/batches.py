"""Rows to Arrow batches: each becomes a document or a rejected row."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus import arrays, kept
from docsieve.corpus.columns import Columns
from docsieve.corpus.records import MAX_TEXT_BYTES, TEXT_SEPARATOR
from docsieve.corpus.rows import Rows

BATCH_ROWS = 4096
BATCH_CHARACTERS = 8 << 20

DOCUMENTS = pa.schema([("id", pa.string()), ("text", pa.large_string()), ("source", pa.string()), ("row", pa.int64())])
REJECTED = pa.schema([("id", pa.string()), ("source", pa.string()), ("row", pa.int64()), ("reason", pa.string())])

_NONE_REJECTED = pa.Table.from_batches([], REJECTED)
_MAX_REJECTED_ID = 1000


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one file. Either table may be empty."""

    documents: pa.Table
    rejected: pa.Table
    kept: pa.Table | None = None
    """With `keep_all`, every column of the documents in its own type."""


@dataclass(frozen=True)
class _Sorted:
    """Rows that are told apart into documents and rejected ones, but not yet cut into batches."""

    documents: pa.RecordBatch
    rejected: pa.RecordBatch | None
    kept: pa.Table | None
    is_document: np.ndarray
    """For all rows in order, as is `sizes`."""
    sizes: np.ndarray

    def __getitem__(self, rows: slice) -> _Sorted:
        before, count = int(self.is_document[: rows.start].sum()), int(self.is_document[rows].sum())
        return _Sorted(
            self.documents.slice(before, count),
            self.rejected and self.rejected.slice(rows.start - before, rows.stop - rows.start - count),
            None if self.kept is None else self.kept.slice(before, count),
            self.is_document[rows],
            self.sizes[rows],
        )


def to_batches(blocks: Iterable[Rows], columns: Columns, first_row: int, batch_rows: int | None) -> Iterator[Batch]:
    """Where a batch ends depends on the rows alone, and not on the blocks that they came in."""
    held: list[_Sorted] = []
    count, size, batch_rows = 0, 0, batch_rows or BATCH_ROWS
    kept_schema = pa.schema([]) if columns.keep_all else None
    for block in blocks:
        if block.kept is not None:
            block.kept = kept.with_partitions(block.kept, columns.partitions, block.count)
            kept_schema = kept.common_schema([kept_schema, block.kept.schema])
        if not block.count:
            continue
        rows, start = _sort(block, columns, first_row), 0
        first_row += block.count
        while start < len(rows.sizes):
            totals = size + np.cumsum(rows.sizes[start : start + batch_rows - count])
            taken = min(len(totals), int(np.searchsorted(totals, BATCH_CHARACTERS)) + 1)
            held.append(rows[start : start + taken])
            start, count, size = start + taken, count + taken, int(totals[taken - 1])
            if count >= batch_rows or size >= BATCH_CHARACTERS:
                yield _batch(held, kept_schema)
                held, count, size = [], 0, 0
    if held:
        yield _batch(held, kept_schema)


def _sort(rows: Rows, columns: Columns, first_row: int) -> _Sorted:
    text = reduce(_joined, (rows.cells[column] for column in columns.texts))
    extra = {name: rows.cells[column] for name, column in columns.extra.items()}
    if columns.labels:
        extra = {"label": _label(rows, columns)} | extra
    cells = {
        "id": rows.cells[columns.id],
        "text": text,
        "source": arrays.repeated(columns.source, rows.count),
        "row": arrays.integers(np.arange(first_row, first_row + rows.count)),
    }
    schema = pa.schema([*DOCUMENTS, *((name, pa.string()) for name in extra)])
    documents = pa.RecordBatch.from_arrays([*cells.values(), *extra.values()], schema=schema)
    lengths = arrays.byte_lengths(text)
    sizes = sum(map(arrays.byte_lengths, [cells["id"], *extra.values()]), lengths) + _kept_sizes(rows.kept)

    reasons: dict[int, str | None] = dict.fromkeys(np.flatnonzero(arrays.blank(text)).tolist(), "the text is blank")
    reasons |= rows.faults
    too_long = [at for at in np.flatnonzero(lengths > MAX_TEXT_BYTES).tolist() if reasons.get(at, "") is not None]
    reasons |= dict.fromkeys(too_long, f"the text is longer than {MAX_TEXT_BYTES >> 20} MiB")
    is_document = np.ones(rows.count, bool)
    if not reasons:
        return _Sorted(documents, None, rows.kept, is_document, sizes)

    is_document[list(reasons)] = False
    faulty = sorted(at for at, reason in reasons.items() if reason)
    rejected = documents.select(REJECTED.names[:-1]).take(arrays.integers(np.array(faulty)))
    ids, why = pc.utf8_slice_codeunits(rejected["id"], 0, _MAX_REJECTED_ID), [reasons[at] for at in faulty]
    rejected = pa.RecordBatch.from_arrays([ids, *rejected.columns[1:], arrays.strings(why)], schema=REJECTED)
    is_row, mask = is_document.copy(), arrays.booleans(is_document)
    is_row[faulty] = True
    kept_rows = rows.kept.filter(mask) if rows.kept else rows.kept
    return _Sorted(documents.filter(mask), rejected, kept_rows, is_document[is_row], (sizes * is_document)[is_row])


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    """`join_texts` of each pair."""
    nothing, separator = arrays.strings(["", TEXT_SEPARATOR])
    both = arrays.booleans((arrays.byte_lengths(first) > 0) & (arrays.byte_lengths(second) > 0))
    return pc.binary_join_element_wise(first, second, pc.if_else(both, separator, nothing), null_handling="replace")


def _label(rows: Rows, columns: Columns) -> pa.Array:
    """Several label columns make one cell: a JSON object with a key for each."""
    if len(columns.labels) == 1:
        return rows.cells[columns.labels[0]]
    names = [column.name for column in columns.labels]
    cells = zip(*(rows.cells[column].to_pylist() for column in columns.labels), strict=True)
    return arrays.strings([json.dumps(dict(zip(names, own, strict=True)), ensure_ascii=False) for own in cells])


def _kept_sizes(table: pa.Table | None) -> np.ndarray | int:
    sizes: np.ndarray | int = 0
    for column in table.columns if table else ():
        if column.type in (pa.string(), pa.large_string()):
            sizes = sizes + arrays.byte_lengths(column.combine_chunks().cast(pa.large_string()))
        else:
            sizes = sizes + column.nbytes // len(column)
    return sizes


def _batch(held: list[_Sorted], kept_schema: pa.Schema | None) -> Batch:
    rejected = [rows.rejected for rows in held if rows.rejected]
    kept_rows = None
    if kept_schema is not None:
        kept_rows = pa.concat_tables(kept.conform(rows.kept, kept_schema, len(rows.documents)) for rows in held)
    documents = _copied([rows.documents for rows in held])
    return Batch(documents, _copied(rejected) if rejected else _NONE_REJECTED, kept_rows)


def _copied(slices: list[pa.RecordBatch]) -> pa.Table:
    """One chunk for each column, which holds on to no other rows' memory."""
    return pa.Table.from_batches([pa.concat_batches(slices)])
