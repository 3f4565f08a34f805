"""The words behind an answer, and behind a class. The model holds only hashes, so both are spelled from texts."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.nodes import SPANS, kinds_of
from docsieve.text.characters import MASKS
from docsieve.text.vocabulary import word_occurrences
from docsieve.text.words import Words, hash_words

MOST_WORDS = 5
SHARED_BY = 20
"""A report names a word only if this many different texts have it, or if it is public anyway."""


def driving_words(model: NgramModel, words: Words, chosen: np.ndarray) -> pa.Array:
    """Up to five words for each text, the strongest first. A word's parts count for it, and its share of each pair."""
    ngrams, ids = model.counter.find(words)
    positions, spans, ids = ngrams.positions[ids >= 0], SPANS[kinds_of(ngrams.hashes[ids >= 0])], ids[ids >= 0]
    owners, gains, left = words.owners[positions], np.zeros(len(words.hashes)), chosen.copy()
    while (labelled := left.sum(axis=1) > 0).any():  # Once for each label of the text that has most.
        labels = left.argmax(axis=1)
        left[np.arange(len(left)), labels] = False
        sent = model.weights[ids] * model.scores[ids, labels[owners]] * labelled[owners] / spans
        for offset in range(spans.max(initial=0)):
            gains += np.bincount(positions[spans > offset] + offset, sent[spans > offset], len(gains))
    kept = np.flatnonzero((gains > 0) & ~np.isin(words.hashes, hash_words(MASKS)))
    keys = words.hashes[kept] + 8 * words.owners[kept].astype(np.uint64)
    _, first, groups, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    strengths = np.bincount(groups, gains[kept]) * (1 + np.log(counts)) / counts  # Repeats add up as in a feature.
    first = kept[first][np.lexsort([first, -strengths, words.owners[kept[first]]])]
    owners = words.owners[first]
    first = first[np.arange(len(first)) - np.searchsorted(owners, owners) < MOST_WORDS]
    starts = np.searchsorted(words.owners[first], np.arange(len(chosen) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, pa.array(words.spell(first), pa.string()))


def strongest_words(
    model: NgramModel, words: Words, is_public: Callable[[list[str]], np.ndarray], count: int
) -> list[list[str]]:
    """For each class, those of some training texts' `words` that speak for it most and may be shown."""
    distinct = [("before", "count_distinct"), ("after", "count_distinct"), ("first", "min")]
    found = word_occurrences(words).group_by("hash").aggregate(distinct).sort_by("hash")
    ids = model.vocabulary.index.find(hashes := found["hash"].to_numpy().copy())
    known = (ids >= 0) & ~np.isin(hashes, hash_words(MASKS))
    found, ids = found.filter(known), ids[known]
    spellings = words.spell(found["first_min"].to_numpy())
    shared = np.minimum(found["before_count_distinct"], found["after_count_distinct"]) >= SHARED_BY
    strengths = model.scores[ids] * (model.weights[ids] * (shared | is_public(spellings)))[:, None]
    best = (np.argsort(-own, kind="stable")[: min(count, (own > 0).sum())] for own in strengths.T)
    return [[spellings[at] for at in own] for own in best]
