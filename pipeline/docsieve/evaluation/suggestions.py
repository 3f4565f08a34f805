"""Which texts are most worth labelling: those with the smallest margins, as far as they differ from each other."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import logit

from docsieve.cascade.decision import Decision
from docsieve.text.words import split_words

# What likeness to an earlier pick adds to a margin: the same words, the same two leading classes, and a near copy.
_WORDS_PENALTY, _CLASSES_PENALTY, _COPY_PENALTY = 0.5, 0.2, 2
_COPY_COSINE = 0.9


def margins(probabilities: np.ndarray, decision: Decision) -> np.ndarray:
    """From 0 where the answer could as well be another, to 1."""
    if decision.threshold is not None:
        return np.abs(np.tanh((logit(probabilities) - logit(decision.threshold)) / 2)).min(axis=1)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return first - second


def pick_varied(texts: pa.Array, margin: np.ndarray, leaders: np.ndarray, count: int) -> np.ndarray:
    """Positions, the most useful first, by maximal marginal relevance (Carbonell and Goldstein, 1998).

    `leaders` holds each text's two most probable classes.
    """
    words = _unit_idf_rows(texts)
    by_word, penalties, picks = words.T.tocsr(), np.zeros(len(texts)), []
    for _ in range(min(count, len(texts))):
        picks.append(pick := int(np.argmin(margin + penalties)))
        cosines = (words[[pick]] @ by_word).toarray()[0]
        alike = _WORDS_PENALTY * cosines + _CLASSES_PENALTY * np.isin(leaders, leaders[pick]).mean(axis=1)
        penalties = np.maximum(penalties, alike + _COPY_PENALTY * (cosines > _COPY_COSINE))
        penalties[pick] = np.inf
    return np.array(picks, np.int64)


def _unit_idf_rows(texts: pa.Array) -> csr_array:
    """[texts, words]: the IDF of each word that a text has, scaled to unit length."""
    words = split_words(texts)
    distinct, columns = np.unique(words.hashes, return_inverse=True)
    rows = csr_array((np.ones(len(columns)), (words.owners, columns)), shape=(len(texts), len(distinct)))
    rows.data = 1 + np.log(len(texts) / np.bincount(rows.indices)[rows.indices])
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    return rows
