import json
from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit, softmax

import toy
from docsieve import Classifier
from docsieve.corpus.layout import training_files
from docsieve.corpus.sharding import shard_corpus
from docsieve.engine.local import LocalEngine
from docsieve.models.pasig.text_edges.index import TextIndex
from docsieve.models.pasig.text_edges.pairs import draw_pairs
from docsieve.models.pasig.text_edges.task import best_threshold
from docsieve.models.pasig.training import prepare
from docsieve.store.arrays import read_arrays, read_sparse
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.training.run import Run

ON = {"text_edges__enabled": True, "text_edges__pairs": 64, "text_edges__epochs": 1, "evidence__enabled": False}


def prepared(corpus, encoder, cache, **changes):
    settings, cache, engine = toy.settings(encoder, **changes), Cache.at(str(cache)), LocalEngine()
    run = Run(engine, cache, settings, shard_corpus(engine, cache, training_files(Location.of(corpus)), settings))
    return run, prepare(run)


def test_pairs_are_distinct_balanced_and_from_within_clusters():
    random = np.random.default_rng(0)
    clusters, labels = random.integers(0, 4, 200), random.integers(-1, 3, 200)
    pairs = draw_pairs(clusters, labels, 300, random)
    one, other = pairs.rows.T
    assert len({frozenset(pair) for pair in pairs.rows.tolist()}) == 300 and (one != other).all()
    assert pairs.same.mean() == 0.5 and (pairs.same == (labels[one] == labels[other])).all()
    assert (clusters[one] == clusters[other]).all() and (labels[pairs.rows] >= 0).all()


def test_pure_clusters_still_give_pairs_with_different_labels():
    labels = np.array([0, 0, 0, 1, 1, 1])
    pairs = draw_pairs(labels, labels, 100, np.random.default_rng(0))
    alike = {pair for pair in combinations(range(6), 2) if labels[pair[0]] == labels[pair[1]]}
    assert set(map(tuple, pairs.rows[pairs.same == 1].tolist())) == alike and pairs.same.mean() == 0.5


@pytest.mark.parametrize("texts", [2, 5, 6, 7, 60])
@pytest.mark.parametrize("training", [False, True])
def test_a_text_receives_the_positive_cosines_of_its_nearest_other_texts(texts, training):
    random = np.random.default_rng(1)
    known = random.normal(0.4, 1, (texts, 6)).astype(np.float32)
    asked = known if training else random.normal(0.4, 1, (9, 6)).astype(np.float32)
    expected = np.zeros((len(asked), texts))
    for row, vector in enumerate(asked):
        cosines = known @ vector / np.linalg.norm(known, axis=1) / np.linalg.norm(vector)
        for column in [other for other in np.argsort(-cosines) if not (training and other == row)][:5]:
            expected[row, column] = max(cosines[column], 0)
    found = TextIndex(known, 5).cosines(asked, np.arange(texts) if training else None)
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-5)


def test_rounding_cannot_swap_one_neighbour_for_another():
    index = TextIndex(np.array([[1, 0], [1, 1], [1, -1]], np.float32), 2)
    above, below = index.cosines(np.array([[1, 1e-7], [1, -1e-7]], np.float32)).toarray()
    np.testing.assert_allclose(above, below, atol=0.01)


def test_the_threshold_is_the_most_accurate_one():
    random = np.random.default_rng(0)
    same = random.integers(0, 2, 200)
    cosines = (random.normal(same, 1) / 4).round(1)
    threshold, accuracy = best_threshold(cosines, same)
    assert accuracy == np.mean((cosines >= threshold) == same) == max(np.mean((cosines >= t) == same) for t in cosines)


@pytest.mark.parametrize(("degree", "depth", "word_edges"), [("in", 2, False), ("out", 2, True), ("in", 3, True)])
def test_the_saved_model_equals_the_full_forward_pass_of_equation_22(
    degree, depth, word_edges, corpus, encoder, cache, tmp_path
):
    changes = {**ON, "graph__degree": degree, "gnn__depth": depth, "gnn__epochs": 3, "word_edges__enabled": word_edges}
    toy.train(corpus, tmp_path / "model", encoder, cache, **changes)
    run, inputs = prepared(corpus, encoder, cache, **changes)
    (train,), (unseen,) = run.corpus.shards["train"], run.corpus.shards["validation"]
    vocabulary = Vocabulary.read(inputs.vocabulary)
    M, P = (vocabulary.tfidf(vocabulary.counts(inputs.split(shard.texts()))).toarray() for shard in (train, unseen))
    G, F = inputs.text_edges.into([train]).toarray(), inputs.text_edges.into([unseen]).toarray()
    (m, n), p = M.shape, len(P)
    N = read_sparse(inputs.word_edges).toarray() if word_edges else np.zeros((n, n))
    assert G[G > 0].mean() == pytest.approx(M[M > 0].mean(), rel=1e-4) and not G.diagonal().any()
    assert np.median(np.count_nonzero(G, axis=1)) == np.median(np.count_nonzero(F, axis=1)) == 10

    # A row receives. Unseen texts send nothing, and do not count towards a sender's out-degree.
    A = np.hstack([np.block([[N, M.T], [M, G], [P, F]]), np.zeros((n + m + p, p))]) + np.eye(n + m + p)
    D = A.sum(axis=1) if degree == "in" else np.append(A[: n + m, : n + m].sum(axis=0), np.ones(p))
    A = A / np.sqrt(np.outer(D, D))
    graph = np.vstack(
        [read_arrays(file)["vectors"] for file in (inputs.word_vectors, inputs.text_vectors / train.name)]
    ).astype(np.float16)
    h, is_text = (
        np.vstack([graph, read_arrays(inputs.text_vectors / unseen.name)["vectors"]]),
        (np.arange(n + m + p) >= n)[:, None],
    )
    saved = read_arrays(Location.of(next(tmp_path.glob("model/weights-*/network.safetensors"))))
    for layer in range(depth):
        w_t, w_h, w_m = (
            saved[f"layers.{layer}.{name}.weight"].T for name in ("transform", "own_gate", "neighbour_gate")
        )
        h = np.maximum(h, 0) if layer else h
        gate = expit(h @ w_h + A @ h @ w_m + expit(saved[f"layers.{layer}.type_logit"]) * is_text)
        h = (gate * h + (1 - gate) * (A @ h)) @ w_t

    classifier = Classifier.load(tmp_path / "model")
    calibrated = softmax(classifier.manifest.mix({"network": h[-p:]}), axis=1)
    np.testing.assert_allclose(classifier.probabilities(unseen.texts()), calibrated, atol=1e-4)


@pytest.mark.slow
def test_fine_tuning_raises_the_hit_rate_and_the_model_holds_no_text(corpus, encoder, cache, tmp_path):
    barely = toy.train(corpus, tmp_path / "model", encoder, cache, **ON).text_edges
    tuned = {**ON, "text_edges__pairs": 800, "text_edges__learning_rate": 0.01, "text_edges__batch_size": 32}
    tuned |= {"finetune__embeddings": True, "finetune__enabled": False, "text_edges__epochs": 3}
    toy.train(corpus, tmp_path / "model", encoder, cache, **tuned)
    scores = json.loads((tmp_path / "model/metrics.json").read_text())["text_edges"]
    assert scores["hit_rates"].keys() == {"train", "validation", "test"}
    assert scores["hit_rates"]["test"] > barely.hit_rates["test"] + 0.2
    assert scores["accuracy"] > 0.8 and -1 < scores["threshold"] < 1
    saved = b"".join(file.read_bytes() for file in (tmp_path / "model").rglob("*") if file.is_file())
    assert not any(row["text"].encode() in saved for row in toy.rows(300))


@pytest.mark.slow
@pytest.mark.cpu
def test_the_test_split_does_not_reach_a_model_with_extra_edges(corpus, encoder, cache, tmp_path):
    other = toy.write_corpus(tmp_path / "data", train=toy.rows(300), test=toy.rows(40, seed=7))
    changes = {**ON, "word_edges__enabled": True, "gnn__epochs": 2}
    one = toy.train(corpus, tmp_path / "one", encoder, cache, **changes)
    two = toy.train(other, tmp_path / "two", encoder, tmp_path / "cache", **changes)
    assert one.model_id == two.model_id and one.text_edges.threshold == two.text_edges.threshold


def test_a_handful_of_texts_is_enough(encoder, cache, tmp_path):
    data = toy.write_corpus(tmp_path / "data", train=toy.rows(5))
    result = toy.train(data, tmp_path / "model", encoder, cache, **ON, report__tsne=True, report__graph=True)
    assert result.text_edges.threshold is None
    assert np.isfinite(Classifier.load(tmp_path / "model").probabilities(["refund"])).all()
