import shutil
import zlib

import numpy as np
import pyarrow as pa
import pytest

import toy
from docsieve import Classifier
from docsieve.errors import DocsieveError

QUICK = {
    "model": "iigat",
    "iigat__hidden": 16,
    "iigat__epochs": 5,
    "iigat__min_steps": 0,
    "iigat__batch_size": 32,
    "iigat__learning_rate": 0.03,
    "iigat__pair_min_count": 5,
    "evidence__enabled": False,  # The network must answer by itself.
}
TEST = toy.rows(90, seed=1)
TEXTS = [row["text"] for row in TEST]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    """Random vectors, with two words that no toy text has, which are the same as words that they do have."""
    words = {word: word for group in (*toy.TOPICS.values(), toy.FILLER) for word in group}
    file = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    with file.open("w") as stream:
        for word, like in {**words, "bill": "invoice", "package": "parcel"}.items():
            print(word, *np.random.default_rng(zlib.crc32(like.encode())).normal(0, 0.4, 24), file=stream)
    return file


@pytest.fixture
def train(tmp_path, corpus, encoder, cache, vectors):
    def train(data=corpus, cache=cache, **changes):
        result = toy.train(
            data, tmp_path / "out", encoder, cache, **{**QUICK, "words__vectors": str(vectors), **changes}
        )
        return result, Classifier.load(tmp_path / "out")

    return train


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"words__vectors": None},
        {"preset": "fast"},
        {"preset": "best"},
        {"preset": "paper", "words__stop_words": None, "iigat__depth": 2, "iigat__word_dropout": 0.1},
        {"evidence__enabled": True},
        {"iigat__edges": "binary"},
        {"iigat__edges": "ppmi"},
        {"iigat__edges": "trained-ppmi"},
        {"iigat__layer_attention": "none"},
        {"iigat__depth": 1, "iigat__window": 1},
        {"iigat__depth": 5, "iigat__window": 12},
    ],
    ids=str,
)
def test_each_variant_trains_saves_loads_and_predicts(train, changes):
    result, classifier = train(**changes)
    right = [found.label == row["label"] for found, row in zip(classifier.predict(TEXTS), TEST, strict=True)]
    assert np.mean(right) == pytest.approx(result.test.accuracy)
    assert np.mean(right) > 0.7


def test_a_prediction_depends_on_its_text_alone(train):
    _, classifier = train()
    odd = ["?", "zzzz", "退款", "refund", "late parcel " * 400_000]
    together = classifier.probabilities(odd + TEXTS * 8)
    alone = np.concatenate([classifier.probabilities([text]) for text in odd + TEXTS[:10]])
    assert np.isfinite(together).all()
    assert together[:15] == pytest.approx(alone, abs=1e-5)


def test_a_long_text_is_read_up_to_the_limit_and_counted_whole(train):
    _, classifier = train(iigat__max_tokens=20)
    short, long = classifier.classify(pa.array(["refund " * 20, "refund " * 20 + "parcel zzzz " * 500])).to_pylist()
    assert long == {**short, "length": 1020, "unknown_words": 500, "foreign": True}


@pytest.mark.slow
def test_a_saved_model_knows_words_that_training_never_saw_and_needs_no_other_file(train, vectors, tmp_path):
    shutil.copy(vectors, tmp_path / "own.txt")
    train(cache=tmp_path / "cache", words__vectors=str(tmp_path / "own.txt"))
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "own.txt").unlink()
    unseen, seen = (
        Classifier.load(tmp_path / "out").probabilities(["bill", "packages", "invoice", "parcel"]).reshape(2, -1)
    )
    assert unseen == pytest.approx(seen)
    assert {file.suffix for file in (tmp_path / "out").rglob("*.*")} == {".json", ".html", ".parquet", ".safetensors"}


@pytest.mark.slow
@pytest.mark.cpu
def test_the_test_split_changes_nothing_in_the_model(train, tmp_path):
    other = [{**row, "text": f"{row['text']} secret bill", "label": "login"} for row in toy.rows(40, seed=2)]
    data = toy.write_corpus(tmp_path / "data", train=toy.rows(300), test=other)
    assert train(data, tmp_path / "cache")[0].model_id == train()[0].model_id


@pytest.mark.slow
def test_a_changed_file_of_vectors_is_read_again(train, vectors, tmp_path):
    file, answers = tmp_path / "own.txt", []
    for content in (vectors.read_text(), vectors.read_text().replace(" -", " +")):
        file.write_text(content)
        answers.append(train(words__vectors=str(file))[1].probabilities(TEXTS))
    assert not np.allclose(*answers)


@pytest.mark.slow
def test_stop_words_stay_out_of_a_saved_models_graphs(train, tmp_path):
    (tmp_path / "stop.txt").write_text("please\nthe")
    first, second = train(words__stop_words=str(tmp_path / "stop.txt"))[1].probabilities(
        ["please refund the fee", "refund fee"]
    )
    assert first == pytest.approx(second)


def test_four_texts_with_no_word_in_common_still_train(train, tmp_path):
    rows = [{"text": toy.TOPICS[label][n], "label": label} for n, label in enumerate(["billing", "shipping"] * 2)]
    _, classifier = train(toy.write_corpus(tmp_path / "data", train=rows), iigat__min_steps=40, split__test=0)
    assert [found.label for found in classifier.predict(["invoice", "courier"])] == ["billing", "shipping"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"preset": "paper", "words__stop_words": None, "words__vectors": None}, "Pass --word-vectors"),
        ({"words__vectors": "nil"}, "There is no file"),
    ],
)
def test_other_vectors_are_never_substituted(train, changes, message):
    with pytest.raises(DocsieveError, match=message):
        train(**changes)
