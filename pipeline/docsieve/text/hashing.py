"""Words as 64-bit hashes, which are all that a saved model holds of them, and a table that looks hashes up.

These functions are part of the model format: stored models hold their results.
"""

import numpy as np

from docsieve.kernels import inlined, kernel

SEED = np.uint64(0xCBF29CE484222325)
KIND_BITS = np.uint64(7)
"""A hash's lowest bits say what kind of n-gram it stands for. They are 0 for a word."""

_MULTIPLIER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_EMPTY = np.uint64(2**64 - 1)


@inlined
def extend(state: np.uint64, code: np.integer) -> np.uint64:
    """The hash of one more code point."""
    return (state ^ np.uint64(code)) * _MULTIPLIER


@inlined
def finish(state: np.uint64, kind: int) -> np.uint64:
    return state & ~KIND_BITS | np.uint64(kind)


@inlined
def combine[Hashes: (np.uint64, np.ndarray)](first: Hashes, second: Hashes) -> Hashes:
    """The hash of two hashes in this order."""
    return ((first ^ first >> _HALF) * _MULTIPLIER ^ second) * _MULTIPLIER


@inlined
def hash_span(codes: np.ndarray, start: int, end: int, kind: int) -> np.uint64:
    state = SEED
    for at in range(start, end):
        state = extend(state, codes[at])
    return finish(state, kind)


@kernel
def hash_spans(codes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for number in range(len(hashes)):
        hashes[number] = hash_span(codes, offsets[number], offsets[number + 1], 0)
    return hashes


class HashIndex:
    """Positions in a list of distinct hashes, by linear probing. The table is in ascending order, so it is built
    without a loop, and a probe ends at the first entry that is not smaller.
    """

    def __init__(self, hashes: np.ndarray) -> None:
        bits = (3 * len(hashes) + 1).bit_length()
        order, steps = np.argsort(hashes), np.arange(len(hashes))
        self._shift = np.uint64(64 - bits)
        slots = np.maximum.accumulate((hashes[order] >> self._shift).astype(np.int64) - steps) + steps
        self._hashes = np.full(max(1 << bits, int(slots.max(initial=0)) + 1) + 1, _EMPTY)
        self._positions = np.full(len(self._hashes), -1, np.int32)
        self._hashes[slots], self._positions[slots] = hashes[order], order

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """-1 for a hash that is not in the list."""
        return _probe(hashes, self._hashes, self._positions, self._shift)


@kernel
def _probe(wanted: np.ndarray, hashes: np.ndarray, positions: np.ndarray, shift: np.uint64) -> np.ndarray:
    found = np.empty(len(wanted), np.int32)
    for number in range(len(wanted)):
        key = wanted[number]
        slot = key >> shift
        slot += np.uint64(hashes[slot] < key)  # Most probes end here, and this needs no branch.
        while hashes[slot] < key:
            slot += np.uint64(1)
        found[number] = positions[slot] | -np.int32(hashes[slot] != key)
    return found
