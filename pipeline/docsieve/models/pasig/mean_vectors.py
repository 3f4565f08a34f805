"""Text vectors without an encoder, for PaSIG's ablation with static word vectors (its Section 4.3)."""

import numpy as np

from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Words


class MeanVectors:
    """A text's vector is the mean over its words that are in the vocabulary, or zero if it has none."""

    def __init__(self, vocabulary: Vocabulary, word_vectors: Location) -> None:
        self._vocabulary = vocabulary
        self._vectors = read_arrays(word_vectors)["vectors"].astype(np.float32)

    def __call__(self, words: Words) -> np.ndarray:
        counts = self._vocabulary.counts(words)
        return counts @ self._vectors / np.maximum(counts.sum(axis=1), 1)[:, None]
