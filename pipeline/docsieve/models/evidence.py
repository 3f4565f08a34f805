"""Word evidence: each word and word pair is a node with a score per class, which reaches a text along its edges.

A fine-tuned encoder has memorised its training texts, so a network trained on their vectors learns to ignore the
words. These scores are therefore trained apart from it, and the two are mixed on validation (`calibration.fusion`).
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array

from docsieve.config.settings import EvidenceSettings
from docsieve.features.vocabulary import Vocabulary
from docsieve.features.words import split_words_and_pairs
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location


@dataclass(frozen=True)
class Evidence:
    vocabulary: Vocabulary
    weights: np.ndarray
    """For each node, the weight of an edge to it before the text's edges are normalised."""
    scores: np.ndarray
    """[nodes, classes]."""
    bias: np.ndarray

    @classmethod
    def fit(
        cls, vocabulary: Vocabulary, counts: csr_array, labels: np.ndarray, classes: int, settings: EvidenceSettings
    ) -> "Evidence":
        """Minimise the squared hinge loss of each class against the rest: a linear SVM."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        is_pair = np.asarray(pc.match_substring(vocabulary.words, " "))
        weights = ((1 + vocabulary.idf) * np.where(is_pair, settings.pair_weight, 1)).astype(np.float32)
        if not len(vocabulary):
            return cls(vocabulary, weights, np.zeros((0, classes), np.float32), np.zeros(classes, np.float32))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=settings.cost, dual=True, tol=1e-2, random_state=0).fit(_edges(counts, weights), labels)
        scores, bias = svm.coef_.T, svm.intercept_
        if classes == 2:  # One margin, for the second class against the first.
            scores, bias = np.hstack([-scores, scores]), np.hstack([-bias, bias])
        return cls(vocabulary, weights, np.ascontiguousarray(scores, np.float32), bias.astype(np.float32))

    def logits(self, texts: pa.Array) -> np.ndarray:
        return _edges(self.vocabulary.counts(split_words_and_pairs(texts)), self.weights) @ self.scores + self.bias

    def write(self, folder: Location) -> None:
        self.vocabulary.write(folder / "vocabulary.parquet")
        write_arrays(folder / "scores.safetensors", {"weights": self.weights, "scores": self.scores, "bias": self.bias})

    @classmethod
    def read(cls, folder: Location) -> "Evidence":
        return cls(Vocabulary.read(folder / "vocabulary.parquet"), **read_arrays(folder / "scores.safetensors"))


def _edges(counts: csr_array, weights: np.ndarray) -> csr_array:
    """(1 + log count) x weight, with each text's edges scaled to unit length."""
    edges = counts.copy()
    edges.data = (1 + np.log(edges.data)) * weights[edges.indices]
    return diags_array(1 / np.sqrt(np.maximum(edges.power(2).sum(axis=1), 1e-12))) @ edges
