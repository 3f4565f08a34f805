import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from docsieve.models.pasig.sampler import Sampler

weights = st.lists(
    st.lists(st.sampled_from([0, 0, 0.001, 0.1, 0.1, 0.7]), min_size=12, max_size=12), min_size=1, max_size=6
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(weights, st.integers(1, 8), st.none() | st.integers(0, 99))
def test_a_row_keeps_at_most_k_of_its_own_edges_and_its_total_weight(rows, k, seed):
    full = np.array(rows, np.float32)
    sampled = Sampler(csr_array(full)).rows(np.arange(len(full)), k, seed).toarray()
    assert ((sampled > 0).sum(1) <= k).all()
    assert not sampled[full == 0].any()
    np.testing.assert_allclose(sampled.sum(1), full.sum(1), rtol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(weights, st.integers(1, 8))
def test_a_prediction_picks_the_same_neighbours_whatever_rows_are_beside_it(rows, k):
    full = np.array(rows, np.float32)
    together = Sampler(csr_array(full)).rows(np.arange(len(full)), k, None).toarray()
    alone = [Sampler(csr_array(row[None])).rows(np.arange(1), k, None).toarray()[0] for row in full]
    np.testing.assert_array_equal(together, alone)


def test_samples_average_to_the_full_row():
    full = np.random.default_rng(0).random((2, 20), np.float32)
    sampler = Sampler(csr_array(full))
    mean = np.mean([sampler.rows(np.arange(2), 5, seed).toarray() for seed in range(1500)], axis=0)
    np.testing.assert_allclose(mean, full, atol=0.11)  # Four standard errors.
