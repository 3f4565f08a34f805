import random

import numpy as np
import pyarrow as pa
import pytest

import toy
from docsieve.config.loading import resolve
from docsieve.corpus.layout import training_files
from docsieve.engine import LocalEngine
from docsieve.features.passages import passages
from docsieve.recipes.near_copies import near_copies
from docsieve.recipes.run import Run
from docsieve.recipes.sharding import shard_corpus
from docsieve.store.cache import Cache
from docsieve.store.location import Location

FOOTER = "this message was sent from the help desk and is meant for its addressee alone"


def threads(count):
    """Every other text quotes the one before it, and all have one footer."""
    draw, bodies = random.Random(0), []
    for number in range(count):
        bodies.append(" ".join(f"w{draw.randrange(500)}" for _ in range(20)))
        quoted = f" > {bodies[-2]}" if number % 2 and number < count // 2 else ""
        yield {"id": str(number), "text": f"{bodies[-1]}{quoted} {FOOTER}", "label": "ab"[number // 2 % 2]}


def found_in(folder, cache):
    engine, cache, settings = LocalEngine(), Cache.at(str(cache)), resolve({})
    corpus = shard_corpus(engine, cache, training_files(Location.of(folder)), settings)
    return corpus, near_copies(Run(engine, cache, settings, corpus), np.arange(corpus.rows("validation")))


@pytest.mark.parametrize("lengths", [[], [0], [3, 4], [7, 7], [8, 0, 9, 2]])
def test_a_passage_is_eight_words_of_one_text(lengths):
    hashes, owners = passages(pa.array([" ".join("abcdefghi"[:length]) for length in lengths], pa.large_string()))
    assert owners.tolist() == [number for number, length in enumerate(lengths) for _ in range(length - 7)]
    assert len(set(hashes)) == max([0, *(length - 7 for length in lengths)])


def test_a_text_is_a_near_copy_if_its_thread_is_in_training_and_not_for_its_footer(tmp_path, caplog):
    rows = list(threads(2000))
    corpus, copies = found_in(toy.write_corpus(tmp_path / "data", train=rows), tmp_path / "cache")
    numbers, trained = {row["text"]: int(row["id"]) for row in rows}, set(corpus.column("train", "text"))
    held = [numbers[text] for text in corpus.column("validation", "text")]
    assert len(corpus.shards["train"]) > 1
    assert copies.tolist() == [number < 1000 and rows[number ^ 1]["text"] in trained for number in held]
    assert f"{copies.mean():.0%} of the validation texts repeat" in caplog.text


def test_validation_texts_that_the_user_chose_are_taken_as_they_are(tmp_path):
    rows = list(threads(200))
    _, copies = found_in(toy.write_corpus(tmp_path / "data", train=rows[::2], validation=rows[1::2]), tmp_path / "c")
    assert copies.tolist() == [False] * 100
