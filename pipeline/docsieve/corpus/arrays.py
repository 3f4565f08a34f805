"""Arrow arrays to and from Python and NumPy.

`pa.array`, `pa.scalar`, `to_numpy` and a Python value in a compute function all import pandas where it is installed,
which costs a process half a second. These functions do not.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus.records import BLANKS

_STARTS_A_BLANK = np.isin(np.arange(256), [blank.encode()[0] for blank in BLANKS])


def strings(values: Sequence[str | None]) -> pa.LargeStringArray:
    encoded = [value.encode() if value else b"" for value in values]
    valid = _bits(np.array([value is not None for value in values], bool))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(values), buffers)


def repeated(value: str | None, count: int) -> pa.LargeStringArray:
    return pa.repeat(strings([value])[0], count)


def integers(values: np.ndarray) -> pa.Int64Array:
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(np.ascontiguousarray(values, np.int64))])


def booleans(values: np.ndarray) -> pa.BooleanArray:
    return pa.Array.from_buffers(pa.bool_(), len(values), [None, _bits(values)])


def to_numpy(values: pa.Array) -> np.ndarray:
    """For numbers or booleans without nulls."""
    return np.from_dlpack(values.cast(pa.uint8())).view(bool) if values.type == pa.bool_() else np.from_dlpack(values)


def line_offsets(content: np.ndarray) -> np.ndarray:
    """Where each line of some bytes starts, and where the last one ends."""
    ends = np.flatnonzero(content[:-1] == ord("\n")) + 1
    return np.concatenate([[0], ends, [len(content)]])


def slices(content: np.ndarray, offsets: np.ndarray) -> pa.LargeBinaryArray:
    """The bytes between consecutive offsets, without a copy."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def byte_lengths(texts: pa.LargeStringArray) -> np.ndarray:
    return np.diff(_offsets(texts))


def blank(texts: pa.LargeStringArray) -> np.ndarray:
    """`is_blank` of each text, which a null is too. Most texts are settled by their first byte."""
    offsets = _offsets(texts)
    found = offsets[:-1] == offsets[1:]
    filled = np.flatnonzero(~found)
    if len(filled):
        doubtful = filled[_STARTS_A_BLANK[np.frombuffer(texts.buffers()[2], np.uint8)[offsets[filled]]]]
        if len(doubtful):
            found[doubtful] = byte_lengths(pc.utf8_ltrim(texts.take(integers(doubtful)), BLANKS)) == 0
    if texts.null_count:
        found |= to_numpy(texts.is_null())
    return found


def _offsets(texts: pa.LargeStringArray) -> np.ndarray:
    if not len(texts):
        return np.zeros(1, np.int64)
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)


def _bits(values: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(values, bitorder="little"))
