import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toy
from docsieve.corpus import near_copies
from docsieve.corpus.passages import passages
from docsieve.corpus.splits import stratified_folds
from labelled import read

FOOTER = "this message was sent from the help desk and is meant for its addressee alone, who must not pass it on"


def sentence(draw, words=30):
    return " ".join(f"w{draw.randrange(50_000)}" for _ in range(words))


def threads(count):
    """A message, a reply that quotes half of it, and a forward of the reply. All have one footer."""
    draw = random.Random(0)
    for thread in range(count):
        first, reply = sentence(draw, 40), sentence(draw)
        quoting = f"{reply}\n> {first[: len(first) // 2].upper()}"
        for number, text in enumerate([first, quoting, f"Fwd: see below\n{quoting}"]):
            yield {"id": f"{thread}-{number}", "text": f"{text}\n{FOOTER}", "label": "ab"[thread % 2]}


def splits_by_thread(corpus):
    found = {}
    for split in ("train", "validation", "test"):
        for name in corpus.column(split, "id"):
            found.setdefault(name.partition("-")[0], set()).add(split)
    return found


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.sampled_from(["ก", "ข", "abcdefghi", "jklmnopqrstu", "z" * 38]), max_size=12), max_size=5))
def test_equal_runs_of_36_letters_and_no_others_have_equal_hashes(texts):
    runs = []
    for number, words in enumerate(texts):
        for start in range(len(words)):
            ends = [end for end in range(start, len(words) + 1) if len("".join(words[start:end])) >= 36]
            runs += [(number, words[start:end]) for end in ends[:1]]
    hashes, owners = passages(pa.array(map(" ".join, texts), pa.large_string()))
    assert owners.tolist() == [number for number, _ in runs]
    links = [(sorted(pairwise(run)), run[-1]) for _, run in runs]  # Runs with the same adjacent pairs count as one.
    assert [hashes.tolist().index(found) for found in hashes] == [links.index(own) for own in links]


@pytest.mark.parametrize("most_passages", [4_000_000, 50_000])
def test_a_thread_is_on_one_side_and_a_footer_joins_nothing(most_passages, tmp_path, monkeypatch):
    monkeypatch.setattr(near_copies, "_MOST_PASSAGES", most_passages)
    corpus = read(toy.write_corpus(tmp_path / "data", train=list(threads(400))))
    found = splits_by_thread(corpus)
    assert len(corpus.shards["train"]) > 1
    assert sum(len(own) > 1 for own in found.values()) <= (0 if most_passages > 50_000 else 4)
    sizes = Counter(split for own in found.values() for split in own)
    assert 20 < sizes["validation"] < 70
    assert 20 < sizes["test"] < 70
    assert max(Counter(corpus.column("train", "group")).values()) == 3


def test_a_thread_keeps_its_split_when_replies_arrive(tmp_path):
    rows = list(threads(100))
    before = read(toy.write_corpus(tmp_path / "before", train=rows[::3]))
    assert splits_by_thread(read(toy.write_corpus(tmp_path / "after", train=rows[::-1]))) == splits_by_thread(before)


def test_a_chain_of_overlapping_texts_is_no_giant_group(tmp_path):
    draw = random.Random(0)
    parts = [sentence(draw) for _ in range(301)]
    rows = [{"text": f"{one} {other}", "label": draw.choice("ab")} for one, other in pairwise(parts)]
    corpus = read(toy.write_corpus(tmp_path / "data", train=rows))
    assert 5 < max(Counter(corpus.column("train", "group")).values()) <= 25


def test_the_group_column_rules_over_near_copies(tmp_path):
    rows = [row | {"customer": row["id"]} for row in threads(100)]
    corpus = read(toy.write_corpus(tmp_path / "data", train=rows), data__group_column="customer")
    assert len(set(corpus.column("train", "group"))) == corpus.rows("train")


def test_a_thread_is_in_one_fold(tmp_path):
    corpus = read(toy.write_corpus(tmp_path / "data", train=list(threads(50))))
    names = [name.partition("-")[0] for split in ("train", "validation") for name in corpus.column(split, "id")]
    folds = corpus.folds(5)
    assert len(set(zip(names, folds, strict=True))) == 50
    assert np.bincount(folds).tolist() == [30] * 5


@pytest.mark.parametrize("rows_a_class", [1, 2, 7])
def test_folds_spread_each_class_and_are_even(rows_a_class):
    classes = np.repeat(np.arange(10), rows_a_class)
    folds = stratified_folds(classes, np.random.default_rng(0).random(len(classes)), 5)
    assert np.bincount(folds).tolist() == [2 * rows_a_class] * 5
    assert all(np.ptp(np.bincount(folds[classes == number], minlength=5)) <= 1 for number in range(10))


@pytest.mark.parametrize(
    ("rows", "changes", "cut"), [(900, {}, False), (1000, {}, True), (90, {"split__test": 0.2}, True)]
)
def test_a_test_split_too_small_to_say_anything_is_cut_only_on_request(rows, changes, cut, tmp_path):
    assert bool(read(toy.write_corpus(tmp_path / "data", train=toy.rows(rows)), **changes).rows("test")) == cut
