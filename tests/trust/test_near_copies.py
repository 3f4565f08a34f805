import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toy
from docsieve import Classifier, DocsieveError
from docsieve.config.loading import resolve
from docsieve.corpus.layout import training_files
from docsieve.corpus.sharding import shard_corpus
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.text.passages import passages
from docsieve.training.near_copies import near_copies
from docsieve.training.run import Run

FOOTER = "this message was sent from the help desk and is meant for its addressee alone"


def threads(count):
    """Every other text quotes the one before it, and all have one footer."""
    draw, bodies = random.Random(0), []
    for number in range(count):
        bodies.append(" ".join(f"w{draw.randrange(5000)}" for _ in range(30)))
        quoted = f" > {bodies[-2]}" if number % 2 and number < count // 2 else ""
        yield {"id": str(number), "text": f"{bodies[-1]}{quoted} {FOOTER}", "label": "ab"[number // 2 % 2]}


def found_in(folder, cache):
    engine, cache, settings = LocalEngine(), Cache.at(str(cache)), resolve({})
    corpus = shard_corpus(engine, cache, training_files(Location.of(folder)), settings)
    return corpus, near_copies(Run(engine, cache, settings, corpus), np.arange(corpus.rows("validation")))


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


def test_a_text_is_a_near_copy_if_its_thread_is_in_training_and_not_for_its_footer(tmp_path, caplog):
    rows = list(threads(2000))
    corpus, copies = found_in(toy.write_corpus(tmp_path / "data", train=rows), tmp_path / "cache")
    numbers, trained = {row["text"]: int(row["id"]) for row in rows}, set(corpus.column("train", "text"))
    held = [numbers[text] for text in corpus.column("validation", "text")]
    assert len(corpus.shards["train"]) > 1
    assert copies.tolist() == [number < 1000 and rows[number ^ 1]["text"] in trained for number in held]
    assert f"{copies.mean():.0%} of the validation texts repeat" in caplog.text


def test_a_model_whose_validation_is_all_near_copies_promises_no_precision(tmp_path, encoder, cache):
    rows = [row | {"text": f"{row['text']} {row['text']} v{n}"} for row in toy.rows(250) for n in range(4)]
    toy.train(toy.write_corpus(tmp_path / "data", train=rows), tmp_path / "m", encoder, cache, finetune__enabled=False)
    with pytest.raises(DocsieveError, match="near copies of training texts"):
        Classifier.load(tmp_path / "m", precision=0.9)


def test_validation_texts_that_the_user_chose_are_taken_as_they_are(tmp_path):
    rows = list(threads(200))
    _, copies = found_in(toy.write_corpus(tmp_path / "data", train=rows[::2], validation=rows[1::2]), tmp_path / "c")
    assert copies.tolist() == [False] * 100
