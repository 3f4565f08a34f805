from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from docsieve.models.probe.graph import SimilarityGraph
from docsieve.models.probe.learning import Examples, keeps_pool, learner_alone, learner_with_pool, out_of_fold
from docsieve.models.probe.names import Names, name_texts
from docsieve.models.probe.pool import Pool, on_topic
from docsieve.models.probe.regression import fit_layer, layer_logits

WIDTH = 48
CENTRES = np.random.default_rng(0).normal(size=(8, WIDTH))


def vectors(labels, seed, noise=1.8, shared=CENTRES[-1]):
    """Clouds around the classes' centres, far from the origin, as an encoder's are."""
    return (
        3 * shared + CENTRES[labels] + noise * np.random.default_rng(seed).normal(size=(len(labels), WIDTH))
    ).astype(np.float32)


def examples(each=3, classes=4, seed=1, **changes):
    labels = np.repeat(np.arange(classes), each)
    return replace(Examples(vectors(labels, seed), labels, classes), **changes)


def fitted(given, pool=None):
    return (learner_with_pool(given, pool) if pool else learner_alone(given))(np.arange(len(given.labels)))


def accuracy(probe, shares=(1, 1, 1, 1)):
    labels = np.repeat(np.arange(4), 200 * np.array(shares))
    return (probe.logits(vectors(labels, 99)).argmax(axis=1) == labels).mean()


@pytest.mark.parametrize("several", [False, True])
def test_the_layer_is_penalised_logistic_regression(several):
    draw = np.random.default_rng(0)
    inputs, labels = draw.normal(size=(60, 5)).astype(np.float32) / 2, np.arange(60) % 4
    labels = labels % 2 if several else labels  # Even classes, so that the sigmoids' bias is drawn towards 0.
    truth, weights = labels[:, None] == np.arange(labels.max() + 1), np.ones(60) if several else draw.uniform(1, 2, 60)
    with_bias = np.column_stack([inputs, np.ones(60)])
    plain = LogisticRegression(alpha=8 / (truth.shape[1] + 4), fit_intercept=False, tol=1e-8)
    expected = plain.fit(with_bias, labels, weights).decision_function(with_bias)
    found = layer_logits(fit_layer(inputs, truth, weights, several), inputs)
    assert np.allclose(found[:, 1] if several else found, expected, atol=0.01)


def test_spreading_follows_the_equation_and_reaches_texts_through_their_words():
    apart = np.eye(10, dtype=np.float32)[np.arange(10) // 2]  # Five pairs, with no neighbour outside the pair.
    words = csr_array(([1.0, 1.0], ([0, 2], [0, 0])), shape=(10, 1))
    graph, seeds = SimilarityGraph.build(apart, words), np.eye(10, 1, dtype=np.float32)
    dense, start = graph.adjacency.to_dense().numpy(), np.eye(11, 1)
    expected = start
    for _ in range(15):
        expected = 0.9 * dense @ expected + 0.1 * start
    assert np.allclose(graph.spread(seeds), expected[:10], atol=1e-6)
    assert np.isclose(np.linalg.eigvalsh(dense).max(), 1)
    assert (graph.spread(seeds)[:, 0] > 0).tolist() == [True] * 4 + [False] * 6


@pytest.mark.parametrize("shares", [(1, 1, 1, 1), (6, 2, 1, 1)])
def test_a_pool_helps_however_it_is_spread_and_with_half_of_it_off_topic(shares):
    given, own = examples(), vectors(np.repeat(np.arange(4), 60 * np.array(shares)), 2)
    pool = Pool.join(given.vectors, np.vstack([own, vectors(np.full(len(own), 5), 3, shared=CENTRES[6])]))
    assert pool.rows.max() < len(own)
    assert accuracy(fitted(given, pool), shares) > accuracy(fitted(given), shares) + 0.03


def test_a_pool_from_elsewhere_is_left_out_whole():
    assert not on_topic(examples(each=8).vectors, vectors(np.arange(300) % 2 + 4, 3)).any()


def test_a_held_out_label_does_not_reach_its_own_logits():
    given, folds = examples(names=Names.of(CENTRES[:4])), np.arange(12) % 3
    pool = Pool.join(given.vectors, vectors(np.arange(100) % 4, 2))
    changed = replace(given, labels=np.where(folds == 0, (given.labels + 1) % 4, given.labels))
    for learner in (learner_alone, lambda own: learner_with_pool(own, pool)):
        before, after = (out_of_fold(own, learner(own), folds) for own in (given, changed))
        assert np.array_equal(before[folds == 0], after[folds == 0])
        assert not np.allclose(before[folds != 0], after[folds != 0])


def test_names_help_when_they_fit_and_are_dropped_when_they_do_not():
    assert accuracy(fitted(examples(names=Names.of(CENTRES[:4])))) > accuracy(fitted(examples())) + 0.03
    misnamed = fitted(examples(each=9, names=Names.of(CENTRES[[1, 2, 3, 0]])))
    assert np.array_equal(misnamed.weights, fitted(examples(each=9)).weights)


def test_only_words_are_names():
    names = name_texts(["card_lost", "sci/tech", "lateParcel", "体育", "?"])
    assert names == ["card lost", "sci tech", "late Parcel", "体育", "?"]
    assert name_texts(["C01", "C02", "other"]) is None
    assert name_texts(["0", "1"]) is None


@pytest.mark.parametrize("several", [False, True])
def test_one_example_a_class_all_in_one_fold_is_enough(several):
    given = examples(each=1, labels=np.eye(4, dtype=bool) if several else np.arange(4))
    for learner in (learner_alone(given), learner_with_pool(given, Pool.join(given.vectors, given.vectors[:1] + 0.1))):
        assert learner(np.arange(4)).logits(given.vectors).argmax(axis=1).tolist() == [0, 1, 2, 3]
        assert np.isfinite(out_of_fold(given, learner, np.zeros(4, int))).all()


@pytest.mark.parametrize(
    ("several", "without", "with_pool", "kept"),
    [(False, 30, 29, True), (False, 30, 25, False), (True, 30, 30, False), (True, 25, 30, True)],
)
def test_held_out_answers_decide_whether_the_pool_stays(several, without, with_pool, kept):
    assert keeps_pool(np.arange(40) < without, np.arange(40) < with_pool, several) == kept


def test_a_pool_that_is_mostly_off_topic_has_to_prove_itself():
    right = np.arange(80) < 50
    assert keeps_pool(right, right, several=False, on_topic=0.9)
    assert not keeps_pool(right, right, several=False, on_topic=0.02)
    assert keeps_pool(right, np.arange(80) < 56, several=False, on_topic=0.02)
