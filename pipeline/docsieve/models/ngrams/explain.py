"""The words that drove each answer: those whose nodes sent the most evidence for its labels."""

import numpy as np
import pyarrow as pa

from docsieve.models.ngrams.model import NgramModel, Weighed

MOST_WORDS = 5


def driving_words(evidence: NgramModel, weighed: Weighed, chosen: np.ndarray) -> pa.Array:
    """Up to five words for each text, the strongest first. A word's parts count for it, and half of each pair."""
    words = weighed.words
    gains, left = np.zeros(len(words.codes)), chosen.copy()
    while (labelled := left.sum(axis=1) > 0).any():  # Once for each label of the text that has most.
        labels = left.argmax(axis=1)
        left[np.arange(len(left)), labels] = False
        own, counted = labels[words.owners], labelled[words.owners]
        for (positions, nodes), span in zip(weighed.nodes, (1, 2), strict=True):
            sent = evidence.weights[nodes] * evidence.scores[nodes, own[positions]] * counted[positions] / span
            for offset in range(span):
                gains += np.bincount(positions + offset, sent, len(gains))
    # Only a word with some evidence is sorted. Repeats add up as they do in an edge: 1 + log count.
    positions = np.flatnonzero(gains > 0)
    keys = words.owners[positions] * len(words.distinct) + words.codes[positions]
    keys, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    strengths = np.bincount(groups, gains[positions]) * (1 + np.log(counts)) / counts
    owners, codes = np.divmod(keys, max(len(words.distinct), 1))
    first = np.full(len(keys), len(gains))
    np.minimum.at(first, groups, positions)  # Ties go by place in the text, as codes depend on the batch.
    order = np.lexsort([first, -strengths, owners])
    order = order[np.arange(len(order)) - np.searchsorted(owners, owners) < MOST_WORDS]
    starts = np.searchsorted(owners[order], np.arange(len(chosen) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, words.distinct.take(codes[order]).cast(pa.string()))
