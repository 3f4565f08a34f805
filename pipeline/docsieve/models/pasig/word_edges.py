"""PaSIG's word-word edges: positive PMI over sliding windows (Eq. 18 to 20).

No window is built. Each occurrence of a word is its first in one unbroken run of windows, so two occurrences add the
overlap of their runs to W(i, j). Words are taken a few at a time, so the table of all pairs never exists.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array, vstack

_PAIRS_AT_ONCE = 1 << 19


def pmi_edges(ids: np.ndarray, lengths: np.ndarray, words: int, window: int, neighbours: int | None) -> csr_array:
    """The paper's N [words, words], from the texts' word `ids` end to end. A row keeps its highest `neighbours`.

    A text shorter than the window is one window, and a text without words is none.
    """
    if not len(ids):
        return csr_array((words, words), dtype=np.float32)
    by_word = np.argsort(ids, kind="stable")
    first, stop, windows = _runs(ids, lengths, by_word, window)
    containing = np.bincount(ids, stop - first, words)  # W(i)
    # Row p of each view is the occurrences within reach of occurrence p. The padding's runs are empty.
    near_ids, near_first, near_stop = (
        sliding_window_view(np.pad(values, window - 1), 2 * window - 1) for values in (ids, first, stop)
    )
    step = max(_PAIRS_AT_ONCE // (2 * window), 1)
    starts = np.append(0, np.cumsum(np.bincount(ids, minlength=words)))  # Of each word's occurrences in `by_word`.
    cuts = [*np.flatnonzero(np.diff(starts[:-1] // step, prepend=-1)), words]
    blocks = []
    for low, high in pairwise(cuts):
        together = csr_array((high - low, words))  # W(i, j)
        occurrences = by_word[starts[low] : starts[high]]
        for own in np.array_split(occurrences, len(occurrences) // (2 * step) + 1):
            shared = np.minimum(near_stop[own], stop[own, None]) - np.maximum(near_first[own], first[own, None])
            shared[:, window - 1] = 0  # The occurrence itself.
            found = shared > 0
            rows = np.repeat(ids[own] - int(low), found.sum(axis=1))
            together += csr_array((shared[found], (rows, near_ids[own][found])), shape=together.shape)
        expected = np.repeat(containing[low:high], np.diff(together.indptr)) * containing[together.indices] / windows
        together.data = np.log(together.data / expected).clip(min=0).astype(np.float32)
        blocks.append(_strongest(together, neighbours))
    return vstack(blocks, "csr")


def _runs(ids: np.ndarray, lengths: np.ndarray, by_word: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray, int]:
    """For each occurrence, the windows from `first` up to `stop` in which it is its word's first; and W.

    A window is numbered by the position of its first word.
    """
    kind = np.int32 if len(ids) < 2**31 else np.int64
    starts = (np.cumsum(lengths) - lengths).astype(kind)
    windows = np.where(lengths, np.maximum(lengths - window + 1, 1), 0).astype(kind)
    position = np.arange(len(ids), dtype=kind)
    first = np.maximum(position - window + 1, np.repeat(starts, lengths))
    stop = np.minimum(position + 1, np.repeat(starts + windows, lengths))
    again = np.diff(ids[by_word]) == 0
    later = by_word[1:][again]
    first[later] = np.maximum(first[later], stop[by_word[:-1][again]])
    return first, stop, int(windows.sum())


def _strongest(edges: csr_array, count: int | None) -> csr_array:
    """Without zeros, and with at most `count` edges in a row. Ties go to the more frequent word."""
    edges.eliminate_zeros()
    if count:
        for row in np.flatnonzero(np.diff(edges.indptr) > count):
            weights = edges.data[edges.indptr[row] : edges.indptr[row + 1]]
            weights[np.argsort(-weights, kind="stable")[count:]] = 0
        edges.eliminate_zeros()
    return edges.copy()  # Lets go of the longer arrays behind it.
