"""Word evidence: each of `features.nodes` has a score per class, which reaches a text along its edges.

A fine-tuned encoder has memorised its training texts, so a network trained on their vectors learns to ignore the
words. These scores are therefore trained apart from it, and the two are mixed on validation (`calibration.fusion`).
"""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import rel_entr

from docsieve.config.settings import EvidenceSettings
from docsieve.models.ngrams.nodes import Nodes, is_gram, is_pair, is_stem
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Words, split_words

_SLACK = 0.25  # Of the median squared length.


@dataclass(frozen=True)
class Weighed:
    """Some texts' words, and the evidence that they carry."""

    words: Words
    nodes: list[tuple[np.ndarray, np.ndarray]]
    """What `Nodes.find` gives."""
    logits: np.ndarray


@dataclass(frozen=True)
class NgramModel:
    vocabulary: Vocabulary
    weights: np.ndarray
    """For each node, the weight of an edge to it before the text's edges are normalised."""
    scores: np.ndarray
    """[nodes, classes]."""
    bias: np.ndarray
    opening: float
    slack: float
    """Added to each text's squared length, so that a word or two do not speak as loudly as a page."""

    @classmethod
    def fit(
        cls, vocabulary: Vocabulary, counts: csr_array, labels: np.ndarray, classes: int, settings: EvidenceSettings
    ) -> NgramModel:
        """Minimise the squared hinge loss of each class against the rest: a linear SVM."""
        names = vocabulary.words
        truth = csr_array(labels) if labels.ndim == 2 else _one_hot(labels, classes)
        kinds = np.select(_kinds(names), [settings.pair_weight, settings.stem_weight, settings.gram_weight], 1)
        weights = ((1 + vocabulary.idf) * kinds * _divergence(counts, truth) ** settings.focus).astype(np.float32)
        scores, bias = np.zeros((len(names), classes), np.float32), np.zeros(classes, np.float32)
        slack = _SLACK * float(np.median(_weighed(counts, weights)[1]))
        if len(names):
            sizes = np.maximum(truth.sum(axis=0), 1)
            boosts = (sizes / sizes.mean()) ** -settings.balance
            cost = (settings.cost or min(classes / 5, 1)) * (1 + _SLACK)  # The slack shortens the edges.
            for number, own, offset in _margins(_edges(counts, weights, slack), labels, boosts, cost):
                scores[:, number], bias[number] = own, offset
        return cls(vocabulary, weights, scores, bias, settings.opening, slack)

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.vocabulary.words)

    def weigh(self, words: Words) -> Weighed:
        found = list(self.nodes.find(words))
        return Weighed(words, found, self.margins(self.nodes.counts(words, found, self.opening)))

    def margins(self, counts: csr_array) -> np.ndarray:
        return _edges(counts, self.weights, self.slack) @ self.scores + self.bias

    def logits(self, texts: pa.Array) -> np.ndarray:
        return self.weigh(Words.of(split_words(texts))).logits

    def telling_words(self, count: int) -> list[list[str]]:
        """For each class, the whole words that send it most."""
        names = self.vocabulary.words
        whole = np.flatnonzero(~np.any(_kinds(names), axis=0))
        best = (whole[np.argsort(-(scores * self.weights)[whole], kind="stable")[:count]] for scores in self.scores.T)
        return [names.take(own[self.scores[own, number] > 0]).to_pylist() for number, own in enumerate(best)]

    def write(self, folder: Location) -> None:
        self.vocabulary.write(folder / "vocabulary.parquet")
        arrays = {name: np.asarray(getattr(self, name)) for name in ("weights", "scores", "bias", "opening", "slack")}
        write_arrays(folder / "scores.safetensors", arrays)

    @classmethod
    def read(cls, folder: Location) -> NgramModel:
        arrays = read_arrays(folder / "scores.safetensors")
        opening, slack = (float(arrays.pop(name, 0)) for name in ("opening", "slack"))  # Format 1 has neither.
        return cls(Vocabulary.read(folder / "vocabulary.parquet"), **arrays, opening=opening, slack=slack)


def _kinds(names: pa.Array) -> list[np.ndarray]:
    """Of the nodes that are not whole words."""
    return [is_pair(names), is_stem(names), is_gram(names)]


def _one_hot(labels: np.ndarray, classes: int) -> csr_array:
    return csr_array((np.ones(len(labels), bool), labels, np.arange(len(labels) + 1)), (len(labels), classes))


def _divergence(counts: csr_array, truth: csr_array) -> np.ndarray:
    """For each node, how far its texts' classes are from all texts' (KL), with one text's worth of the latter added."""
    prior = truth.sum(axis=0) / max(truth.sum(), 1)
    met = (counts.astype(bool).T.astype(np.float32) @ truth.astype(np.float32)).toarray() + prior.astype(np.float32)
    return rel_entr(met / met.sum(axis=1, keepdims=True), prior).sum(axis=1).clip(0) + 1e-4


def _margins(
    edges: csr_array, labels: np.ndarray, boosts: np.ndarray, cost: float
) -> list[tuple[int, np.ndarray, float]]:
    """Each class's number, node scores and bias. A class's own texts count `boosts` times."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    def fit(targets: np.ndarray, weights: dict[int, float]) -> list[tuple[np.ndarray, float]]:
        if len(present := np.unique(targets)) == 1:
            return [(np.zeros(1), 1 if present[0] else -1)]
        svm = LinearSVC(C=cost, dual=True, tol=0.1, class_weight={n: weights[n] for n in present}, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(edges, targets)
        return list(zip(svm.coef_, svm.intercept_, strict=True))

    edges = edges.astype(np.float64)
    if labels.ndim == 2:
        return [(n, *fit(column.astype(int), {0: 1, 1: boosts[n]})[0]) for n, column in enumerate(labels.T)]
    present, margins = np.unique(labels), fit(labels, dict(enumerate(boosts)))
    if len(present) == 2:  # One margin, for the second class against the first.
        margins.insert(0, (-margins[0][0], -margins[0][1]))
    absent = [(int(number), np.zeros(1), -1.0) for number in np.setdiff1d(np.arange(len(boosts)), present)]
    return [(number, *margin) for number, margin in zip(present, margins, strict=True)] + absent


def _weighed(counts: csr_array, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's (1 + log count) x weight, and each text's sum of their squares."""
    values, sizes = (1 + np.log(counts.data)) * weights[counts.indices], np.diff(counts.indptr)
    return values, np.bincount(np.repeat(np.arange(len(sizes)), sizes), values**2, len(sizes))


def _edges(counts: csr_array, weights: np.ndarray, slack: float) -> csr_array:
    """With each text's edges scaled to unit length, or a little under."""
    values, squares = _weighed(counts, weights)
    values /= np.repeat(np.sqrt(np.maximum(squares + slack, 1e-12), dtype=np.float32), np.diff(counts.indptr))
    return csr_array((values, counts.indices, counts.indptr), counts.shape)
