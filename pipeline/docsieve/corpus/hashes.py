"""A 64-bit hash of each text, to tell whether two are the same. Output folders store these, so never change it."""

import numpy as np
import pyarrow as pa

from docsieve.kernels import inlined, kernel

_START = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def text_hashes(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """[texts] uint64, of their UTF-8 bytes."""
    hashes = [np.empty(0, np.uint64)]
    for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
        if len(chunk := chunk.cast(pa.large_string())):
            _, ends, content = chunk.buffers()
            offsets = np.frombuffer(ends, np.int64, len(chunk) + 1, 8 * chunk.offset)
            spanned = np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]]
            hashes.append(_hash_spans(spanned, offsets - offsets[0]))
    return np.concatenate(hashes)


@kernel
def _hash_spans(content: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Starts from a text's length, and mixes in its bytes, eight at a time."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for number in range(len(hashes)):
        at, end = offsets[number], offsets[number + 1]
        state = _mix(_START + np.uint64(end - at))
        while at + 8 <= end:
            state = _mix(state ^ _little_endian(content, at, 8))
            at += 8
        hashes[number] = _mix(state ^ _little_endian(content, at, end - at))
    return hashes


@inlined
def _little_endian(content: np.ndarray, start: int, count: int) -> np.uint64:
    word = np.uint64(0)
    for place in range(count):
        word |= np.uint64(content[np.uint64(start + place)]) << np.uint64(8 * place)  # Unsigned: no check for -1.
    return word


@inlined
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    state = (state ^ state >> np.uint64(30)) * _FIRST
    state = (state ^ state >> np.uint64(27)) * _SECOND
    return state ^ state >> np.uint64(31)
