"""From vectors and a few labels to a probe, with or without a pool of unlabelled texts, and its cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, softmax

from docsieve.corpus.shards import truth_matrix
from docsieve.models.probe.names import Names
from docsieve.models.probe.regression import Centring, Probe, fit_layer, layer_logits

if TYPE_CHECKING:  # It imports PyG, which takes longer than learning without a pool.
    from docsieve.models.probe.pool import Pool

_SMALL_SHARE = 0.25
_BALANCE = 0.75  # A row's weight is its class's size to the minus this.
_GUESS_SHARPNESS = 6  # The penalty keeps a probe from few labels far more modest than it is wrong.


@dataclass(frozen=True)
class Examples:
    """The labelled texts."""

    vectors: np.ndarray
    labels: np.ndarray
    """A class number for each text or, with several labels per text, [texts, classes] booleans."""
    classes: int
    names: Names | None = None

    @property
    def several(self) -> bool:
        return self.labels.ndim == 2

    @cached_property
    def truth(self) -> np.ndarray:
        return truth_matrix(self.labels, self.classes)


type Learner = Callable[[np.ndarray], Probe]
"""From the positions of the labelled texts whose labels it may use."""


def learner_alone(examples: Examples) -> Learner:
    centring = Centring.of(examples.vectors)
    inputs = centring.apply(examples.vectors)
    return lambda known: centring.fold_into(_from_labels(examples, inputs, known))


def learner_with_pool(examples: Examples, pool: Pool) -> Learner:
    """The other labelled texts stay in the graph as unlabelled ones, so their labels reach nothing."""
    return lambda known: pool.centring.fold_into(_from_pool(examples, pool, known))


def out_of_fold(examples: Examples, learner: Learner, folds: np.ndarray) -> np.ndarray:
    """Each labelled text's logits, from a probe that learned from the other folds' labels."""
    logits = np.empty(examples.truth.shape, np.float32)
    for fold in np.unique(folds):
        logits[folds == fold] = learner(np.flatnonzero(folds != fold)).logits(examples.vectors[folds == fold])
    return logits


def right_answers(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each text's whole answer is right."""
    if labels.ndim == 1:
        return logits.argmax(axis=1) == labels
    return ((logits > 0) == labels).all(axis=1)


def keeps_pool(right_without: np.ndarray, right_with: np.ndarray, several: bool, on_topic: float = 1) -> bool:
    """By McNemar's test of the held-out answers, at one standard error.

    With one label per text a pool nearly always helps, by less than a few dozen texts can show, so it stays unless
    they speak against it. With several, spreading tends to drown the rare labels, so they have to speak for it.
    So they do when only a small share of the pool is `on_topic`, as those texts may have passed by chance.
    """
    gained, lost = int((right_with & ~right_without).sum()), int((right_without & ~right_with).sum())
    error = (gained + lost) ** 0.5
    return gained - lost > error if several or on_topic < _SMALL_SHARE else lost - gained <= error


def _from_labels(examples: Examples, inputs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The layer that the labelled texts at `known` give, with the classes' names if those texts agree with them."""
    inputs, truth, names = inputs[known], examples.truth[known], examples.names
    if not (names and names.agree_with(inputs, truth)):
        return fit_layer(inputs, truth, _row_weights(truth, examples.several), examples.several)
    inputs, truth = np.vstack([inputs, names.directions]), np.vstack([truth, np.eye(examples.classes, dtype=bool)])
    layer = fit_layer(inputs, truth, _row_weights(truth, examples.several), examples.several)
    # The name of one of a few broad classes is worth more than one example. More labels outgrow this fixed amount.
    layer[:-1] += min(4 / examples.classes, 1) * names.directions.T
    return layer


def _from_pool(examples: Examples, pool: Pool, known: np.ndarray) -> np.ndarray:
    """The layer that all the graph's texts give, once the labels at `known` are spread."""
    layer, truth = _from_labels(examples, pool.inputs, known), examples.truth[known]
    logits = layer_logits(layer, pool.inputs)
    guesses = expit(logits) if examples.several else softmax(_GUESS_SHARPNESS * logits, axis=1)
    weights = np.ones(len(guesses))
    weights[known] = _row_weights(truth, examples.several)
    soft = pool.soft_labels(truth, known, guesses, examples.several)
    return fit_layer(pool.inputs, soft, weights, examples.several, start=layer)


def _row_weights(truth: np.ndarray, several: bool) -> np.ndarray:
    """With one label per text, the rows of rare classes count for more. The mean is 1."""
    if several or not len(truth):
        return np.ones(len(truth))
    weights = truth @ np.maximum(truth.sum(axis=0), 1) ** -_BALANCE
    return weights / weights.mean()
