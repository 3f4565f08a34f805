import math
import tracemalloc
from collections import Counter
from itertools import permutations
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from docsieve.models.pasig import word_edges

WORDS = 9


def edges_of(texts, window, neighbours=None, words=WORDS):
    ids = np.array([word for text in texts for word in text], np.int32)
    return word_edges.pmi_edges(ids, np.array([len(text) for text in texts]), words, window, neighbours)


def plain_pmi(texts, size):
    windows = [
        set(text[start : start + size]) for text in texts if text for start in range(max(len(text) - size + 1, 1))
    ]
    alone = Counter(word for window in windows for word in window)
    matrix = np.zeros((WORDS, WORDS))
    for (i, j), both in Counter(pair for window in windows for pair in permutations(window, 2)).items():
        matrix[i, j] = max(math.log(both * len(windows) / (alone[i] * alone[j])), 0)
    return matrix


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    texts=st.lists(st.lists(st.integers(0, WORDS - 1), max_size=25), min_size=1, max_size=8),
    window=st.integers(2, 8),
    at_once=st.sampled_from([1, 40, 1 << 19]),
)
def test_the_edges_equal_a_loop_over_windows(texts, window, at_once):
    with patch.object(word_edges, "_PAIRS_AT_ONCE", at_once):
        edges = edges_of(texts, window)
    expected = plain_pmi(texts, window)
    np.testing.assert_allclose(edges.toarray(), expected, atol=1e-6)
    assert edges.nnz == np.count_nonzero(expected)


def test_a_word_keeps_its_strongest_edges():
    texts = np.random.default_rng(0).integers(0, WORDS, (8, 3)).tolist()
    full, kept = plain_pmi(texts, 3), edges_of(texts, 3, neighbours=2)
    assert np.diff(kept.indptr).max() == 2 < np.count_nonzero(full, axis=1).max()
    np.testing.assert_allclose(np.sort(kept.toarray())[:, -2:], np.sort(full)[:, -2:], atol=1e-6)


def test_memory_does_not_follow_the_number_of_pairs():
    texts = np.random.default_rng(0).integers(0, 2000, (50, 1000)).tolist()  # 5 million pairs of occurrences.
    tracemalloc.start()
    with patch.object(word_edges, "_PAIRS_AT_ONCE", 1 << 16):
        edges_of(texts, 50, neighbours=5, words=2000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6
