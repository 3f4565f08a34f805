import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docsieve.config.settings import EvidenceSettings
from docsieve.models.ngrams.explain import driving_words
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.nodes import Nodes, split_nodes
from docsieve.text.vocabulary import Vocabulary, count_words
from docsieve.text.words import Words, split_words

words = st.sampled_from(["a", "b", "heart", "hearts", "hearty", "so", "hahaha", "cœur"])
texts = st.lists(st.lists(words, max_size=70).map(" ".join), min_size=1, max_size=6)


def arrow(values):
    return pa.array(values, pa.large_string())


def vocabulary_of(train, most=999, parts="stems"):
    counts = count_words(split_nodes(arrow(train), pairs=True, parts=parts))
    return Vocabulary.from_counts([counts], len(train), 1, most)


def counts_of(vocabulary, values, opening):
    nodes, found = Nodes(vocabulary.words), Words.of(split_words(arrow(values)))
    return nodes.counts(found, list(nodes.find(found)), opening)


def fitted(train, labels, classes, parts="stems"):
    vocabulary = vocabulary_of(train, parts=parts)
    return NgramModel.fit(vocabulary, counts_of(vocabulary, train, 3), labels, classes, EvidenceSettings())


def test_pairs_do_not_cross_from_one_text_to_the_next():
    found = split_nodes(arrow(["a b c", "", "d", "e f"]), pairs=True, parts=None).to_pylist()
    assert found == [["a", "b", "c", "a b", "b c"], [], ["d"], ["e", "f", "e f"]]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(texts, texts, st.integers(1, 30), st.sampled_from([0, 3]), st.sampled_from(["stems", "grams", None]))
def test_node_counts_equal_a_plain_loop(train, unseen, most, opening, parts):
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
        expected.append([counts[name] for name in vocabulary.words.to_pylist()])
    np.testing.assert_allclose(counts_of(vocabulary, unseen, opening).toarray(), expected, rtol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_word_evidence_is_the_sum_of_scores_along_normalised_edges(classes):
    train = ["good fine good", "bad poor", "odd so so"][:classes] * 4
    labels = np.arange(len(train)) % classes
    evidence = fitted(train, labels, classes)

    shares = np.array([4 + 1 / classes, *[1 / classes] * (classes - 1)]) / 5  # Four texts of one class, and the prior.
    focus = ((shares * np.log(shares * classes)).sum() + 1e-4) ** 0.25
    nodes = evidence.vocabulary.words.to_pylist()
    edges = np.zeros(len(nodes))
    for node, count, kind in [
        ("good", 2, 1),
        ("fine", 1, 1),
        ("good*", 2, 0.7),
        ("fine*", 1, 0.7),
        ("good fine", 1, 0.5),
    ]:
        weight = (1 + math.log(len(train) / 5)) * kind * focus
        assert evidence.weights[nodes.index(node)] == pytest.approx(weight, rel=1e-4)
        edges[nodes.index(node)] = (1 + math.log(count)) * weight
    expected = edges / np.sqrt(edges @ edges + evidence.slack) @ evidence.scores + evidence.bias
    np.testing.assert_allclose(evidence.logits(arrow(["good good fine new"]))[0], expected, atol=1e-5)
    assert (evidence.logits(arrow(train)).argmax(1) == labels).all()


def test_an_unseen_word_is_judged_and_explained_by_its_grams():
    evidence = fitted(["nephritis seen", "carcinoma seen"] * 4, np.array([0, 1] * 4), 2, "grams")
    weighed = evidence.weigh(Words.of(split_words(arrow(["seen pyelonephritis", "seen adenocarcinomas"]))))
    assert weighed.logits.argmax(1).tolist() == [0, 1]
    strongest = [found[0] for found in driving_words(evidence, weighed, np.eye(2, dtype=bool)).to_pylist()]
    assert strongest == ["pyelonephritis", "adenocarcinomas"]
    assert [found[0] for found in evidence.telling_words(1)] == ["nephritis", "carcinoma"]


def test_a_text_has_the_same_nodes_after_very_many_distinct_words():
    vocabulary, text = vocabulary_of(["hearty hearts"], parts="grams"), "so hearty hearts"
    alone, after = (counts_of(vocabulary, values, 0) for values in ([text], [" ".join(map(str, range(25_000))), text]))
    assert after.sum() == alone.sum() == 13
    np.testing.assert_array_equal(after.toarray()[1], alone.toarray()[0])


def test_a_large_corpus_gets_stems_in_place_of_grams():
    assert [EvidenceSettings().parts_for(texts) for texts in (50_000, 50_001)] == ["grams", "stems"]
    assert EvidenceSettings(gram_weight=0).parts_for(100) == "stems"
    assert EvidenceSettings(gram_weight=0, stem_weight=0).parts_for(100) is None


def test_a_label_that_every_text_or_no_text_has_is_learned_as_that():
    labels = np.array([[True, False, True], [True, False, False]] * 3)
    assert ((fitted(["up", "down"] * 3, labels, 3).logits(arrow(["up", "down"])) > 0) == labels[:2]).all()


def test_driving_words_are_those_that_speak_for_the_chosen_labels_strongest_first():
    evidence = fitted(
        ["great", "great", "great", "good great", "bad", "poor bad", "bad", "odd"], np.repeat([0, 1, 2], [4, 3, 1]), 3
    )
    weighed = evidence.weigh(Words.of(split_words(arrow(["good bad Great new", "bad odd great", "new", "--"]))))
    chosen = np.array([[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 0, 0]], bool)
    assert driving_words(evidence, weighed, chosen).to_pylist() == [["great", "good"], ["odd"], [], []]
