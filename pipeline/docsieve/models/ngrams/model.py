"""A linear SVM on n-grams: each has a score for each class, and a text adds them up by its TF-IDF weights.

A fine-tuned encoder has memorised its training texts, so a network trained on their vectors learns to ignore the
words. These scores are therefore trained apart from it, and the two are mixed on held-out texts (`cascade.mix`).
"""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from docsieve.kernels import kernel
from docsieve.models.ngrams.nodes import NgramCounter, kinds_of
from docsieve.models.ngrams.settings import NgramSettings
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Words

_SLACK = 0.25  # Of the median squared length.
_RIDGE = 0.5


@dataclass(frozen=True)
class NgramModel:
    vocabulary: Vocabulary
    weights: np.ndarray
    """Each n-gram's weight, before a text's are normalised."""
    scores: np.ndarray
    """[n-grams, classes]."""
    bias: np.ndarray
    opening: float
    slack: float
    """Added to each text's squared length, so that a word or two do not speak as loudly as a page."""

    @classmethod
    def fit(
        cls, vocabulary: Vocabulary, counts: csr_array, labels: np.ndarray, classes: int, settings: NgramSettings
    ) -> NgramModel:
        """Minimise the squared hinge loss of each class against the rest: a linear SVM."""
        truth = csr_array(labels) if labels.ndim == 2 else _one_hot(labels, classes)
        weights, slack = _weights(vocabulary, counts, truth, settings)
        scores, bias = np.zeros((len(vocabulary), classes), np.float32), np.zeros(classes, np.float32)
        if len(vocabulary):
            sizes = np.maximum(truth.sum(axis=0), 1)
            boosts = (sizes / sizes.mean()) ** -settings.balance
            cost = (settings.cost or min(classes / 5, 1)) * (1 + _SLACK)  # The slack shortens the features.
            for number, own, offset in _margins(_features(counts, weights, slack), labels, boosts, cost):
                scores[:, number], bias[number] = own, offset
        return cls(vocabulary, weights, scores, bias, settings.opening, slack)

    @classmethod
    def regress(
        cls, vocabulary: Vocabulary, counts: csr_array, targets: np.ndarray, chosen: np.ndarray, settings: NgramSettings
    ) -> NgramModel:
        """Ridge regression on a teacher's logits, for texts that it gave the `chosen` labels."""
        from scipy.sparse.linalg import LinearOperator, cg

        weights, slack = _weights(vocabulary, counts, csr_array(chosen), settings)
        features, bias = _features(counts, weights, slack), targets.mean(axis=0)

        def kernel_product(flat: np.ndarray) -> np.ndarray:  # The dual problem, for all classes at once.
            dual = flat.reshape(targets.shape)
            return (features @ (features.T @ dual) + _RIDGE * dual).ravel()

        system = LinearOperator((targets.size, targets.size), kernel_product, dtype=np.float32)
        dual, _ = cg(system, (targets - bias).ravel(), rtol=0.01, maxiter=50)
        return cls(vocabulary, weights, features.T @ dual.reshape(targets.shape), bias, settings.opening, slack)

    @cached_property
    def counter(self) -> NgramCounter:
        return NgramCounter(self.vocabulary, self.opening)

    def margins(self, counts: csr_array) -> np.ndarray:
        return _features(counts, self.weights, self.slack) @ self.scores + self.bias

    def logits(self, words: Words) -> np.ndarray:
        return self.margins(self.counter(words))

    def write(self, folder: Location) -> None:
        self.vocabulary.write(folder / "vocabulary.parquet")
        arrays = {name: np.asarray(getattr(self, name)) for name in ("weights", "scores", "bias", "opening", "slack")}
        write_arrays(folder / "scores.safetensors", arrays)

    @classmethod
    def read(cls, folder: Location) -> NgramModel:
        arrays = read_arrays(folder / "scores.safetensors")
        opening, slack = (float(arrays.pop(name)) for name in ("opening", "slack"))
        return cls(Vocabulary.read(folder / "vocabulary.parquet"), **arrays, opening=opening, slack=slack)


def _weights(
    vocabulary: Vocabulary, counts: csr_array, truth: csr_array, settings: NgramSettings
) -> tuple[np.ndarray, float]:
    """A model's `weights` and `slack`."""
    pair = settings.pair_weight
    by_kind = np.array([1, pair, settings.stem_weight, settings.gram_weight, pair, pair])[kinds_of(vocabulary.hashes)]
    weights = ((1 + vocabulary.idf) * by_kind * _divergence(counts, truth) ** settings.focus).astype(np.float32)
    squares = _normalise(np.log(counts.data), counts.indices, counts.indptr, weights, 0.0)
    return weights, _SLACK * float(np.median(squares))


def _one_hot(labels: np.ndarray, classes: int) -> csr_array:
    return csr_array((np.ones(len(labels), bool), labels, np.arange(len(labels) + 1)), (len(labels), classes))


def _divergence(counts: csr_array, truth: csr_array) -> np.ndarray:
    """For each n-gram, the KL divergence of its texts' classes from the prior, with one text's worth of that added."""
    from scipy.special import rel_entr

    prior = truth.sum(axis=0) / max(truth.sum(), 1)
    met = (counts.astype(bool).T.astype(np.float32) @ truth.astype(np.float32)).toarray() + prior.astype(np.float32)
    return rel_entr(met / met.sum(axis=1, keepdims=True), prior).sum(axis=1).clip(0) + 1e-4


def _margins(
    features: csr_array, labels: np.ndarray, boosts: np.ndarray, cost: float
) -> list[tuple[int, np.ndarray, float]]:
    """Each class's number, scores and bias. A class's own texts count `boosts` times."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    def fit(targets: np.ndarray, weights: dict[int, float]) -> list[tuple[np.ndarray, float]]:
        if len(present := np.unique(targets)) == 1:
            return [(np.zeros(1), 1 if present[0] else -1)]
        svm = LinearSVC(C=cost, dual=True, tol=0.1, class_weight={n: weights[n] for n in present}, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(features, targets)
        return list(zip(svm.coef_, svm.intercept_, strict=True))

    features = features.astype(np.float64)
    if labels.ndim == 2:
        return [(n, *fit(column.astype(int), {0: 1, 1: boosts[n]})[0]) for n, column in enumerate(labels.T)]
    present, margins = np.unique(labels), fit(labels, dict(enumerate(boosts)))
    if len(present) == 2:  # One margin, for the second class against the first.
        margins.insert(0, (-margins[0][0], -margins[0][1]))
    absent = [(int(number), np.zeros(1), -1.0) for number in np.setdiff1d(np.arange(len(boosts)), present)]
    return [(number, *margin) for number, margin in zip(present, margins, strict=True)] + absent


def _features(counts: csr_array, weights: np.ndarray, slack: float) -> csr_array:
    """(1 + log count) x weight, with each text's scaled to unit length, or a little under."""
    values = np.log(counts.data)
    _normalise(values, counts.indices, counts.indptr, weights, slack)
    return csr_array((values, counts.indices, counts.indptr), counts.shape)


@kernel
def _normalise(
    values: np.ndarray, columns: np.ndarray, rows: np.ndarray, weights: np.ndarray, slack: float
) -> np.ndarray:
    """Turns log counts into `_features` in place. Returns each text's squared length before it was scaled."""
    squares = np.zeros(len(rows) - 1)
    for row in range(len(squares)):
        own, own_columns, total = values[rows[row] : rows[row + 1]], columns[rows[row] : rows[row + 1]], 0.0
        for at in range(len(own)):
            own[at] = (np.float32(1) + own[at]) * weights[np.uint32(own_columns[at])]
            total += own[at] * own[at]
        scale, squares[row] = np.float32(1 / np.sqrt(max(total + slack, 1e-12))), total
        for at in range(len(own)):
            own[at] *= scale
    return squares
