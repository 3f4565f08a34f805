"""Soft labels for a pool of unlabelled texts, which may be partly off topic and unevenly spread over the classes.

Nothing here evens out the classes' shares. That gains a point on an even pool, and loses tens on an uneven one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from docsieve.models.probe.graph import NEIGHBOURS, SimilarityGraph, nearest
from docsieve.models.probe.regression import Centring, unit_length

_GUESS_WEIGHT = 0.15  # Of a model's guess at an unlabelled text, against 1 for a label.
_SHARPNESS = 3  # Spreading averages, and so leaves every text unsure which is its one class.
_NEAREST_LABELLED = 3
_SMOOTHING_STEPS = 3
_OUTLYING_SHARE = 0.1


@dataclass(frozen=True)
class Pool:
    """The labelled texts, and then the unlabelled ones that are on topic, in one graph."""

    rows: np.ndarray
    """The positions of those unlabelled texts among all that were given. There may be none."""
    centring: Centring
    inputs: np.ndarray
    """The centred vectors of all the graph's texts."""
    graph: SimilarityGraph

    @classmethod
    def join(cls, labelled: np.ndarray, unlabelled: np.ndarray, words: csr_array | None = None) -> Pool:
        """From any encoder's vectors. `words` has the TF-IDF weights of the labelled texts, and then of the others.

        The time is quadratic in the number of texts: seconds for 20,000.
        """
        rows = np.flatnonzero(on_topic(labelled, unlabelled))
        vectors = np.vstack([labelled, unlabelled[rows]])
        centring = Centring.of(vectors)
        inputs = centring.apply(vectors)
        if words is not None:
            words = words[np.concatenate([np.arange(len(labelled)), len(labelled) + rows])]
        return cls(rows, centring, inputs, SimilarityGraph.build(inputs, words))

    def soft_labels(self, truth: np.ndarray, known: np.ndarray, guesses: np.ndarray, several: bool) -> np.ndarray:
        """Probabilities for all the graph's texts.

        `truth` holds the [texts, classes] booleans of the labelled texts at the positions `known`; no other label is
        spread. `guesses` holds a model's probabilities for all the graph's texts.
        """
        # The last column counts how much of anything reaches a text.
        seeds = _GUESS_WEIGHT * np.column_stack([guesses, np.ones(len(guesses))]).astype(np.float32)
        seeds[known, :-1], seeds[known, -1] = truth, 1
        reached = self.graph.spread(seeds)
        shares = np.clip(reached[:, :-1] / reached[:, -1:], 1e-7, 1)
        soft = shares if several else softmax(_SHARPNESS * np.log(shares), axis=1)
        soft[known] = truth
        return soft


def on_topic(labelled: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """For each unlabelled text, whether the texts around it are about as near to labelled ones as those are.

    Whole neighbourhoods are judged, since single texts are far from a handful of labelled ones by chance.
    """
    vectors, count = unit_length(np.vstack([labelled, unlabelled])), len(labelled)
    cosines = nearest(vectors, vectors[:count], _NEAREST_LABELLED + 1)[0]
    nearness = np.concatenate([cosines[:count, 1:], cosines[count:, :-1]]).mean(axis=1)  # Each found itself first.
    least = np.quantile(nearness[:count], _OUTLYING_SHARE)
    centred = unit_length(vectors - vectors.mean(axis=0))
    neighbours = nearest(centred, centred, NEIGHBOURS)[1]
    for _ in range(_SMOOTHING_STEPS):
        nearness = nearness[neighbours].mean(axis=1)
    kept = nearness[count:] >= least
    # Were n unlabelled texts like the labelled ones, a share count / (count + n) of the latter's neighbours would be
    # labelled. If they keep to themselves far more than that, the pool is from elsewhere.
    share = (neighbours[:count, 1:] < count).mean()
    return kept & (count * (1 - share) >= share * min(kept.sum() / 4, 3 * count))
