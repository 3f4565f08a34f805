"""Records to Arrow batches: each becomes a document or a rejected row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from docsieve.corpus.columns import Columns
from docsieve.corpus.lines import ENCODING_FIX
from docsieve.corpus.records import MAX_TEXT_BYTES, Broken, Record, is_blank, join_texts

BATCH_ROWS = 4096
BATCH_CHARACTERS = 8 << 20

DOCUMENTS = pa.schema([("id", pa.string()), ("text", pa.large_string()), ("source", pa.string()), ("row", pa.int64())])
REJECTED = pa.schema([("id", pa.string()), ("source", pa.string()), ("row", pa.int64()), ("reason", pa.string())])

_NONE_REJECTED = pa.Table.from_batches([], REJECTED)
_Rows = list[tuple[object, ...]]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one file. Either table may be empty."""

    documents: pa.Table
    rejected: pa.Table


def to_batches(records: Iterable[Record], columns: Columns, first_row: int) -> Iterator[Batch]:
    schema = pa.schema([*DOCUMENTS, *((name, pa.string()) for name in columns.extra)])
    source, extra = columns.source, 1 + len(columns.texts)
    documents: _Rows = []
    rejected: _Rows = []
    characters = 0
    for row, record in enumerate(records, first_row):
        if record is None:
            continue
        if isinstance(record, Broken):
            identifier, reason = record.id, record.reason
        else:
            text = join_texts(record[1:extra])
            values = "".join(filter(None, record))
            identifier, reason = record[0], _fault(text, values)
        if reason:
            identifier = identifier and identifier[:1000].encode(errors="replace").decode()
            rejected.append((identifier, source, row, reason))
        else:
            documents.append((identifier, text, source, row, *record[extra:]))  # type: ignore[index]
            characters += len(values)
        if len(documents) + len(rejected) >= BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield _batch(documents, rejected, schema)
            documents, rejected, characters = [], [], 0
    if documents or rejected:
        yield _batch(documents, rejected, schema)


def _fault(text: str, values: str) -> str:
    """Why the row is rejected; empty when it is not. Reasons hold no detail of the row, so they can be counted."""
    if len(text) > MAX_TEXT_BYTES // 4 and len(text[: MAX_TEXT_BYTES + 1].encode(errors="replace")) > MAX_TEXT_BYTES:
        return f"the text is longer than {MAX_TEXT_BYTES >> 20} MiB"
    if is_blank(text):
        return "the text is blank"
    if not values.isascii():
        try:
            values.encode()
        except UnicodeEncodeError as error:
            if "\udc80" <= values[error.start] <= "\udcff":
                return f"some bytes are not valid text; if the file is not UTF-8, {ENCODING_FIX}"
            return "an escape gives half of a character (a lone surrogate)"
    return ""


def _batch(documents: _Rows, rejected: _Rows, schema: pa.Schema) -> Batch:
    return Batch(_table(documents, schema), _table(rejected, REJECTED) if rejected else _NONE_REJECTED)


def _table(rows: _Rows, schema: pa.Schema) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pa.Table.from_arrays(list(map(_array, columns, schema.types, strict=False)), schema=schema)


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """`pa.array(values, kind)`, without the import of pandas that it would cost every process."""
    if kind == pa.int64():
        return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(np.array(values, np.int64))])
    encoded = [value.encode() if value else b"" for value in values]
    valid = np.packbits(np.array([value is not None for value in values], bool), bitorder="little")
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32 if kind == pa.string() else np.int64)
    return pa.Array.from_buffers(kind, len(values), list(map(pa.py_buffer, (valid, offsets, b"".join(encoded)))))
