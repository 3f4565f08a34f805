"""The pairs of texts that teach a sentence encoder which texts share a label (PaSIG's Appendix G)."""

from dataclasses import dataclass

import numpy as np

_DRAWS_PER_PAIR = 4  # Some draws repeat an earlier one.


@dataclass(frozen=True)
class TextPairs:
    rows: np.ndarray
    """[pairs, 2]."""
    same: np.ndarray
    """1 where the two texts share a label, which is exactly half of the time, or else 0."""


def draw_pairs(clusters: np.ndarray, labels: np.ndarray, most: int, random: np.random.Generator) -> TextPairs:
    """Distinct pairs from within the clusters. Texts labelled -1 are left out.

    A fine-tuned encoder's clusters may each hold a single label. Pairs across clusters then make up the numbers.
    """
    known, sides = np.flatnonzero(labels >= 0), []
    for same in (False, True):
        groupings = (clusters[known], np.zeros_like(known))
        drawn = np.concatenate([_draw(groups, labels[known], same, most // 2, random) for groups in groupings])
        _, firsts = np.unique(drawn, axis=0, return_index=True)
        sides.append(known[drawn[np.sort(firsts)]])
    count = min(most // 2, *map(len, sides))
    return TextPairs(np.concatenate([side[:count] for side in sides]), np.repeat([0, 1], count))


def _draw(groups: np.ndarray, labels: np.ndarray, same: bool, count: int, random: np.random.Generator) -> np.ndarray:
    """Pairs drawn evenly, with replacement, from all that share a group and do, or do not, share a label."""
    order = np.lexsort([labels, groups])
    groups = groups[order].astype(np.int64)
    cells = groups << 32 | labels[order]
    cell_end, group_end = (np.searchsorted(keys, keys, "right") for keys in (cells, groups))
    # In this order, a text's later partners are one range: the rest of its cell, or the rest of its group after that.
    low, high = (np.arange(len(order)) + 1, cell_end) if same else (cell_end, group_end)
    if not (total := (high - low).sum()):
        return np.empty((0, 2), np.int64)
    one = random.choice(len(order), _DRAWS_PER_PAIR * count, p=(high - low) / total)
    return np.sort(order[np.stack([one, random.integers(low[one], high[one])], axis=1)], axis=1)
