import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docsieve.text.vocabulary import Vocabulary, count_words
from docsieve.text.words import split_words

texts = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=9).map(" ".join), min_size=1, max_size=12)


def arrow(values):
    return pa.array(values, pa.large_string())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  Don't\tSTOP,\r\nnow!", ["don", "t", "stop", "now", "!"]),
        ("Cafe\u0301 caf\u00e9\u00a0\uff21\uff22", ["caf\u00e9", "caf\u00e9", "ab"]),
        ("退款ok😀 مرحبا", ["退", "款", "ok", "😀", "مرحبا"]),
        ("a\0b " + "x" * 41, ["a", "b"]),
        ("--", []),
    ],
)
def test_words_are_the_same_however_they_were_typed(text, words):
    assert split_words(arrow([text])).to_pylist() == [words]


def test_ascii_has_the_same_words_beside_other_scripts():
    every = [f"a{chr(code)}b" for code in range(128)]
    assert split_words(arrow(every)).to_pylist() == split_words(arrow([*every, "é"])).to_pylist()[:-1]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(texts, texts, st.integers(1, 3), st.integers(1, 5))
def test_sharded_tfidf_equals_a_plain_loop(train, unseen, min_count, shard):
    shards = (count_words(split_words(arrow(train[at : at + shard]))) for at in range(0, len(train), shard))
    vocabulary = Vocabulary.from_counts(shards, len(train), min_count, max_words=4, stop_words=["a"])

    counts = Counter(word for text in train for word in text.split() if word != "a")
    words = sorted((word for word in counts if counts[word] >= min_count), key=lambda word: (-counts[word], word))[:4]
    expected = np.zeros((len(unseen), len(words)))
    for row, text in enumerate(unseen):
        known = [word for word in text.split() if word in words]
        for word in known:
            idf = math.log(len(train) / (1 + sum(word in other.split() for other in train)))
            expected[row, words.index(word)] += max(idf, 0) / len(known)

    assert vocabulary.words.to_pylist() == words
    found = vocabulary.tfidf(vocabulary.counts(split_words(arrow(unseen))))
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)
