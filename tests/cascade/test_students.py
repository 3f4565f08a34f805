import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import Ridge

import toy
from docsieve import Classifier
from docsieve.cascade.decision import softmax
from docsieve.cascade.mix import Fallback, Mix
from docsieve.models.ngrams.model import NgramModel, _features
from docsieve.models.ngrams.nodes import NgramCounter, count_ngrams
from docsieve.models.ngrams.settings import NgramSettings
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import split_words


def test_the_ngram_student_is_ridge_regression():
    words = split_words(pa.array([row["text"] for row in toy.rows(80)]))
    vocabulary = Vocabulary.from_counts([count_ngrams(words, pairs=True, parts="grams")], 80, 2, 999)
    counts, targets = NgramCounter(vocabulary, 3)(words), np.random.default_rng(0).normal(size=(80, 3)).astype("f4")
    student = NgramModel.regress(vocabulary, counts, targets, targets > 0, NgramSettings())
    features = _features(counts, student.weights, student.slack).toarray()
    plain = Ridge(0.5, fit_intercept=False).fit(features, targets - targets.mean(axis=0))
    np.testing.assert_allclose(student.logits(words), plain.predict(features) + targets.mean(axis=0), atol=0.05)


@pytest.mark.slow
def test_unlabelled_texts_teach_students_that_agree_with_the_whole_model(cache, tmp_path):
    data = toy.write_corpus(tmp_path / "data", train=toy.hard_rows(150), validation=toy.hard_rows(40, 1))
    pq.write_table(pa.Table.from_pylist(toy.hard_rows(1600, 5)).select(["text"]), tmp_path / "pool.parquet")
    encoder = toy.write_encoder(tmp_path / "encoder", layers=3)
    toy.train(data, tmp_path / "model", encoder, cache, unlabelled=[tmp_path / "pool.parquet"])
    cascade = json.loads(next(tmp_path.glob("model/weights-*/cascade.json")).read_text())
    assert "student-ngrams" in cascade["exits"][0]["mix"]["weights"]
    assert list(cache.glob("student-encoder-*/encoder"))

    pool = json.loads((tmp_path / "model/metrics.json").read_text())["unlabelled"]
    assert pool["kept"] == ("spread" in Classifier.load(tmp_path / "model").manifest.mix.weights)
    assert min(pool["accuracy_with"], pool["accuracy_without"]) > 0.5

    texts = [row["text"] for row in toy.hard_rows(400, 7)]
    default = Classifier.load(tmp_path / "model")
    exact = Classifier.load(tmp_path / "model", exact=True).probabilities(texts)
    assert default.takes_shortcuts  # Forty validation texts alone would be too few for any.
    assert (exact.max(axis=1) - exact[range(400), default.probabilities(texts).argmax(axis=1)]).mean() < 0.01


def test_a_rare_class_takes_its_odds_from_the_fallback_and_the_others_keep_theirs():
    logits = {"network": np.log([[0.6, 0.3, 0.1]]), "words": np.log([[0.1, 0.3, 0.6]])}
    mix = Mix({"network": 1}, fallback=Fallback({2: 1}, Mix({"words": 1})))
    assert softmax(mix(logits))[0] == pytest.approx(np.array([1, 0.5, 2]) / 3.5)


@pytest.mark.slow
def test_a_class_of_two_texts_beside_large_ones_is_found_as_often_as_its_ngrams_find_it(encoder, cache, tmp_path):
    rare = [row for row in toy.rows(200, 4) if row["label"] == "login"]
    common = [row for row in toy.rows(450) if row["label"] != "login"]
    data = toy.write_corpus(tmp_path / "data", train=common[60:] + rare[:2], validation=common[:60])
    toy.train(data, tmp_path / "model", encoder, cache)
    whole, ngrams = (
        sum(
            found.label == "login"
            for found in Classifier.load(tmp_path / "model", **way).predict(row["text"] for row in rare[2:])
        )
        for way in ({"exact": True}, {"budget": 100})
    )
    assert whole >= ngrams > 0


@pytest.mark.parametrize("way", [{}, {"budget": 100}])
def test_a_text_of_no_class_gets_the_other_label(way, cascade_model):
    texts = ["refund the invoice fee please", "zebras graze quietly beside glaciers"]
    assert [found.label for found in Classifier.load(cascade_model, other="other", **way).predict(texts)] == [
        "billing",
        "other",
    ]
