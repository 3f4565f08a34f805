import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docsieve.text.hashing import HashIndex
from docsieve.text.vocabulary import Vocabulary, count_words
from docsieve.text.words import WordRules, hash_words, split_words

texts = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=9).map(" ".join), min_size=1, max_size=12)


def arrow(values):
    return pa.array(values, pa.large_string())


def spelled(values, rules=WordRules()):  # noqa: B008
    words = split_words(arrow(values), rules)
    assert words.hashes.tolist() == hash_words(words.spell(np.arange(len(words.hashes)))).tolist()
    return [words.spell(np.arange(*words.offsets[row : row + 2])) for row in range(len(words))]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  Don't\tSTOP,\r\nnow!", ["don", "t", "stop", "now", "!"]),
        ("Cafe\u0301 caf\u00e9\u00a0\uff21\uff22", ["caf\u00e9", "caf\u00e9", "ab"]),
        ("退款ok😀 مرحبا", ["退", "款", "ok", "😀", "مرحبا"]),
        ("a\0b " + "x" * 41, ["a", "b"]),
        ("--", []),
        ("to Ann.Lee+1@mail.example.org, 123456@qq.com", ["to", "0at0", "0at0"]),
        ("card 4111 1111 1111 1111, DE89370400440532013000", ["card", "00000", "de00000"]),
        ("ring 555-0134 or \uff11\uff12\uff13\uff14\uff15", ["ring", "00000", "or", "00000"]),
        ("jos\u00e9@m\u00fcller.de 4111\u20131111, \u0661\u0662\u0663\u0664\u0665", ["0at0", "00000", "00000"]),
        ("\u8bf7\u53d1a.b@c.cn\u8c22", ["\u8bf7", "\u53d1", "0at0", "\u8c22"]),
        ("error 404 in 2027, 3.5 @ home", ["error", "404", "in", "2027", "3", "5", "home"]),
    ],
)
def test_words_are_the_same_however_they_were_typed(text, words):
    assert spelled([text]) == [words]


def test_ascii_has_the_same_words_beside_other_scripts():
    every = [f"a{chr(code)}b" for code in range(128)]
    assert spelled(every) == spelled([*every, "é"])[:-1]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("ab 1!\u0301退"), max_size=12)))
def test_words_equal_those_of_the_regular_expressions_that_older_models_were_trained_with(values):
    alone = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}\p{Sc}!?%"
    spaced = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(arrow(values), "NFKC")), f"[{alone}]", r" \0 ")
    plain = pc.replace_substring_regex(spaced, rf"[^\pL\pN\pM {alone}]+", " ").to_pylist()
    rules = WordRules(masked=False, unspaced=("Han", "Hiragana", "Katakana", "Thai"))
    assert spelled(values, rules) == [[word for word in text.split(" ") if word] for text in plain]


def test_the_index_finds_hashes_that_crowd_one_slot_or_the_last():
    stored = np.array([2**64 - 8, 5, 2**64 - 16, 3, 2**64 - 24, 4], np.uint64)
    assert HashIndex(stored).find(np.append(stored, np.array([0, 6, 2**64 - 2], np.uint64))).tolist() == [
        *range(6),
        -1,
        -1,
        -1,
    ]
    assert HashIndex(stored[:0]).find(stored).tolist() == [-1] * 6


def is_shared(word, train):
    """Each text's least context on either side, which must differ between some two texts."""
    words, wanted = split_words(arrow(train)), hash_words([word])[0]
    own = [(words.hashes == wanted) & (words.owners == row) for row in range(len(train))]
    return all(len({side[places].min() for places in own if places.any()}) > 1 for side in words.contexts())


@settings(derandomize=True, deadline=None, max_examples=40)
@given(texts, texts, st.integers(1, 3), st.integers(1, 5))
def test_sharded_tfidf_equals_a_plain_loop(train, unseen, min_count, shard):
    shards = (count_words(split_words(arrow(train[at : at + shard]))) for at in range(0, len(train), shard))
    vocabulary = Vocabulary.from_counts(shards, len(train), min_count, max_words=4, stop_words=["a"])

    counts = Counter(word for text in train for word in text.split() if word != "a")
    shared = [word for word in counts if counts[word] >= min_count and is_shared(word, train)]
    words = sorted(shared, key=lambda word: (-counts[word], hash_words([word])[0]))[:4]
    expected = np.zeros((len(unseen), len(words)))
    for row, text in enumerate(unseen):
        known = [word for word in text.split() if word in words]
        for word in known:
            idf = math.log(len(train) / (1 + sum(word in other.split() for other in train)))
            expected[row, words.index(word)] += max(idf, 0) / len(known)

    assert vocabulary.words.to_pylist() == words
    found = vocabulary.tfidf(vocabulary.counts(split_words(arrow(unseen))))
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)
