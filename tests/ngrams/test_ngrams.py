import math
from collections import Counter
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toy
from docsieve import kernels
from docsieve.classifier.upgrades import _ngram_hashes
from docsieve.models.ngrams.cross_validation import cross_validate
from docsieve.models.ngrams.explain import driving_words, strongest_words
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.nodes import NgramCounter, Ngrams, count_ngrams
from docsieve.models.ngrams.settings import NgramSettings
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import split_words

words = st.sampled_from(["a", "b", "heart", "hearts", "hearty", "so", "hahaha", "cœur"])
texts = st.lists(st.lists(words, max_size=70).map(" ".join), min_size=1, max_size=6)


def arrow(values):
    return pa.array(values, pa.large_string())


def split(values):
    return split_words(arrow(values))


def hashes(names):
    """Of n-grams as format 3 spelled them."""
    return _ngram_hashes(arrow(names)).tolist()


def vocabulary_of(train, most=999, parts="stems"):
    """Of every n-gram, shared or not."""
    counted = count_ngrams(split(train), pairs=True, parts=parts).sort_by("hash")[:most]
    return Vocabulary(counted["hash"].to_numpy().copy(), (counted["texts"].to_numpy() + 1) / len(train))


def counts_of(vocabulary, values, opening):
    return NgramCounter(vocabulary, opening)(split(values))


def fitted(train, labels, classes, parts="stems"):
    vocabulary = vocabulary_of(train, parts=parts)
    return NgramModel.fit(vocabulary, counts_of(vocabulary, train, 3), labels, classes, NgramSettings())


def test_pairs_do_not_cross_from_one_text_to_the_next():
    found = Ngrams.of(split(["a b c", "", "d", "e f"]), pairs=True, parts=None)
    assert found.hashes.tolist() == hashes(["a", "a b", "b", "b c", "c", "d", "e", "e f", "f"])


def test_a_text_without_spaces_has_runs_of_up_to_four_characters():
    def ngrams(text):
        return set(Ngrams.of(split([text]), pairs=True, parts=None).hashes.tolist())

    assert [len(ngrams(text)) for text in ("退款申请书", "退款。申请书", "ສະບາຍ")] == [5 + 4 + 3 + 2, 5 + 4 + 1, 14]
    assert ngrams("款申请") < ngrams("退款申请书")


@pytest.mark.parametrize("work_left", [10**9, -1], ids=["interpreted", "compiled"])
@settings(derandomize=True, deadline=None, max_examples=25)
@given(texts, texts, st.integers(1, 30), st.sampled_from([0, 3]), st.sampled_from(["stems", "grams", None]))
def test_counts_equal_a_plain_loop(work_left, train, unseen, most, opening, parts):
    vocabulary = vocabulary_of(train, most, parts)
    expected = []
    for text in unseen:
        own, counts = text.split(), Counter()
        extra = opening * min(max((len(own) - 20) / 40, 0), 1)
        for position, word in enumerate(own):
            grams = [f"<{word}>"[start : start + 4] + "#" for start in range(max(len(word) - 1, 1))]
            pair = [" ".join(own[position : position + 2])] if position + 1 < len(own) else []
            for name in [word, word[:5] + "*", *grams, *pair]:
                counts[name] += 1 + extra * math.exp(-position / 12)
        by_hash = dict(zip(hashes(list(counts)), counts.values(), strict=True))
        expected.append([by_hash.get(key, 0) for key in vocabulary.hashes.tolist()])
    with patch.object(kernels, "_items_left", work_left):
        np.testing.assert_allclose(counts_of(vocabulary, unseen, opening).toarray(), expected, rtol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_logits_are_the_sum_of_scores_by_normalised_weights(classes):
    train = ["good fine good", "bad poor", "odd so so"][:classes] * 4
    labels = np.arange(len(train)) % classes
    model = fitted(train, labels, classes)

    shares = np.array([4 + 1 / classes, *[1 / classes] * (classes - 1)]) / 5  # Four texts of one class, and the prior.
    focus = ((shares * np.log(shares * classes)).sum() + 1e-4) ** 0.25
    nodes = model.vocabulary.hashes.tolist()
    edges = np.zeros(len(nodes))
    for node, count, kind in [
        ("good", 2, 1),
        ("fine", 1, 1),
        ("good*", 2, 0.7),
        ("fine*", 1, 0.7),
        ("good fine", 1, 0.5),
    ]:
        weight = (1 + math.log(len(train) / 5)) * kind * focus
        assert model.weights[nodes.index(*hashes([node]))] == pytest.approx(weight, rel=1e-4)
        edges[nodes.index(*hashes([node]))] = (1 + math.log(count)) * weight
    expected = edges / np.sqrt(edges @ edges + model.slack) @ model.scores + model.bias
    np.testing.assert_allclose(model.logits(split(["good good fine new"]))[0], expected, atol=1e-5)
    assert (model.logits(split(train)).argmax(1) == labels).all()


def test_an_unseen_word_is_judged_and_explained_by_its_grams():
    model = fitted(["nephritis seen", "carcinoma seen"] * 4, np.array([0, 1] * 4), 2, "grams")
    found_words = split(["seen pyelonephritis", "seen adenocarcinomas"])
    assert model.logits(found_words).argmax(1).tolist() == [0, 1]
    strongest = [found[0] for found in driving_words(model, found_words, np.eye(2, dtype=bool)).to_pylist()]
    assert strongest == ["pyelonephritis", "adenocarcinomas"]
    assert [found[0] for found in strongest_words(model, split(["nephritis carcinoma"]), lambda words: True, 1)] == [
        "nephritis",
        "carcinoma",
    ]


def test_a_text_has_the_same_nodes_after_very_many_distinct_words():
    vocabulary, text = vocabulary_of(["hearty hearts"], parts="grams"), "so hearty hearts"
    alone, after = (counts_of(vocabulary, values, 0) for values in ([text], [" ".join(map(str, range(25_000))), text]))
    assert after.sum() == alone.sum() == 13
    np.testing.assert_array_equal(after.toarray()[1], alone.toarray()[0])


def test_a_large_corpus_gets_stems_in_place_of_grams():
    assert [NgramSettings().parts_for(texts) for texts in (50_000, 50_001)] == ["grams", "stems"]
    assert NgramSettings(gram_weight=0).parts_for(100) == "stems"
    assert NgramSettings(gram_weight=0, stem_weight=0).parts_for(100) is None


def test_a_label_that_every_text_or_no_text_has_is_learned_as_that():
    labels = np.array([[True, False, True], [True, False, False]] * 3)
    assert ((fitted(["up", "down"] * 3, labels, 3).logits(split(["up", "down"])) > 0) == labels[:2]).all()


def test_driving_words_are_those_that_speak_for_the_chosen_labels_strongest_first():
    model = fitted(
        ["great", "great", "great", "good great", "bad", "poor bad", "bad", "odd"], np.repeat([0, 1, 2], [4, 3, 1]), 3
    )
    found_words = split(["good bad Great new", "bad odd great", "new", "--"])
    chosen = np.array([[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 0, 0]], bool)
    assert driving_words(model, found_words, chosen).to_pylist() == [["great", "good"], ["odd"], [], []]


def test_a_texts_own_label_does_not_reach_its_out_of_fold_logits():
    rows = toy.rows(60)
    labels, folds = np.unique([row["label"] for row in rows], return_inverse=True)[1], np.arange(60) % 3
    before, after = (
        cross_validate(arrow([row["text"] for row in rows]), own, 3, folds, NgramSettings()).logits
        for own in (labels, np.where(folds == 0, 0, labels))
    )
    assert (before.argmax(1) == labels).mean() > 0.8
    assert np.isclose(before, after).all(axis=1).tolist() == (folds == 0).tolist()
