"""Groups of texts that quote each other, as replies, forwards and new versions do.

A random cut would put such texts on both sides, where they are easier than next month's will be.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.cluster.hierarchy import DisjointSet

from docsieve.corpus.passages import passages

_MOST_CHARACTERS = 20_000
_MOST_PASSAGES = 4_000_000  # In the whole corpus, which bounds memory.
_BYTES_PER_PASSAGE = 6
_SHARED = 0.15  # Of the passages of the shorter text.
_FEWEST_SHARED = 5  # A stock phrase of ten words gives three.


@dataclass(frozen=True)
class Sketch:
    """A sample of some texts' passages. A passage that is taken from one text is taken from all that have it."""

    hashes: np.ndarray
    owners: np.ndarray
    texts: int

    @classmethod
    def of(cls, texts: pa.Array, stride: int) -> Sketch:
        """About one passage in `stride`, and each text's smallest, so that short texts have one too."""
        hashes, owners = passages(pc.utf8_slice_codeunits(texts, 0, _MOST_CHARACTERS))
        smallest = np.full(len(texts), np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(smallest, owners, hashes)
        kept = (hashes <= np.iinfo(np.uint64).max // stride) | (hashes == smallest[owners])
        return cls(hashes[kept], owners[kept].astype(np.int32), len(texts))


def passage_stride(text_bytes: int) -> int:
    """A power of two, so that it seldom changes as a corpus grows."""
    return 1 << (text_bytes // (_BYTES_PER_PASSAGE * _MOST_PASSAGES)).bit_length()


def group_keys(keys: np.ndarray, lengths: np.ndarray, sketches: Sequence[Sketch], stride: int) -> np.ndarray:
    """For each row, the key of the shortest text among its near copies. Equal `keys` stand for equal texts.

    A reply is longer than what it quotes, so a thread keeps its key, and its split, as it grows.
    """
    by_length = np.lexsort((keys, lengths))
    distinct, first, places = np.unique(keys[by_length], return_index=True, return_inverse=True)
    order = np.argsort(first)
    texts = np.empty(len(keys), np.int64)  # Each row's text, numbered from the shortest.
    texts[by_length] = np.argsort(order)[places]

    starts = np.cumsum([0, *(sketch.texts for sketch in sketches)])
    holders = np.concatenate([texts[start + sketch.owners] for start, sketch in zip(starts, sketches, strict=False)])
    largest = _largest_group(len(distinct))
    links = _links(np.concatenate([sketch.hashes for sketch in sketches]), holders, len(distinct), largest, stride)
    groups = DisjointSet(np.unique(links).tolist())
    for one, other in links.tolist():
        if groups.subset_size(one) + groups.subset_size(other) <= largest:
            groups.merge(one, other)
    shortest = np.arange(len(distinct))
    for group in groups.subsets():
        shortest[list(group)] = min(group)
    return distinct[order][shortest[texts]]


def _largest_group(texts: int) -> int:
    """A passage in more texts than this is boilerplate, which new texts will have too."""
    return max(4, min(texts // 10, 25), texts // 200)


def _links(hashes: np.ndarray, holders: np.ndarray, texts: int, largest: int, stride: int) -> np.ndarray:
    """Pairs of texts that share enough passages, the closest first.

    Each passage counts only towards the shortest text that has it, which keeps the number of pairs linear.
    """
    _, codes = np.unique(hashes, return_inverse=True)
    codes, holders = np.divmod(np.unique(codes * texts + holders), texts)
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    rare = counts[codes] <= largest
    holders, origins = holders[rare], holders[first[codes[rare]]]
    sizes = np.bincount(holders, minlength=texts)
    pairs, shared = np.unique((origins * texts + holders)[origins != holders], return_counts=True)
    links = np.column_stack(np.divmod(pairs, texts))
    share = shared / sizes[links].min(axis=1)
    close = (share == 1) | ((share >= _SHARED) & (shared * stride >= _FEWEST_SHARED))
    return links[close][np.argsort(-share[close], kind="stable")]
