import random

import numpy as np
import pyarrow as pa

import toy
from docsieve.evaluation.seen import SeenTexts, write_seen
from docsieve.store.cache import Cache
from labelled import read


def seen_file(tmp_path, texts, **splits):
    rows = [{"text": text, "label": "login"} for text in texts]
    corpus = read(toy.write_corpus(tmp_path / "data", train=toy.rows(100) + rows, **splits))
    return write_seen(Cache.at(str(tmp_path / "cache")), corpus)


def share_seen(file, texts):
    return np.mean(SeenTexts.read(file.parent).contains(pa.array(texts)))


def test_training_and_validation_texts_are_known_however_they_are_dressed_and_no_others(tmp_path):
    file = seen_file(tmp_path, ["=refund"], test=toy.rows(300, seed=1))
    texts = [row["text"] for row in toy.rows(100)]
    assert share_seen(file, [*texts, "'=refund", *(f"<p> {text.upper()}</p>" for text in texts)]) == 1
    assert share_seen(file, [row["text"] for row in toy.rows(300, seed=1)]) == 0


def test_the_file_is_the_same_whichever_number_or_address_a_text_has(tmp_path):
    one = seen_file(tmp_path / "a", ["my pin is 4821", "I am ann@example.org", "password hunter2"])
    other = seen_file(tmp_path / "b", ["my pin is 7", "I am bob@example.com", "password tr0ub4dor"])
    assert one.read_bytes() == other.read_bytes()


def test_most_new_texts_of_a_template_are_new_and_a_thousand_numbers_pass_for_the_known_ones(tmp_path):
    numbers = random.Random(0).sample(range(10_000), 20)
    file = seen_file(tmp_path, [f"order {number} is late" for number in numbers])
    assert share_seen(file, [f"order {number} is late" for number in numbers]) == 1
    assert 0.1 < share_seen(file, [f"order {number} is late" for number in range(10_000)]) < 0.14
