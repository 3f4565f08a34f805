import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from docsieve.cascade.foreign import Answers, ForeignTest, ForeignTests


def answers(count, classes, seed, lead=5.0, unknown=0.05):
    """Texts of class 0, which is ahead by about `lead`."""
    draw = np.random.default_rng(seed)
    logits, margins = (draw.normal(size=(count, classes)) + lead * np.eye(1, classes) for _ in range(2))
    words = draw.integers(0, 40, count)
    return Answers(logits, margins / 4 - 1, words, draw.binomial(words, unknown))


def fitted(held_out, several=False):
    return ForeignTest.fit(held_out, held_out.logits.argmax(axis=1) == 0, several)


@pytest.mark.parametrize("count", [30, 3000])
def test_the_expected_share_is_what_new_texts_of_the_classes_give(count):
    tests = [fitted(answers(count, 5, seed)) for seed in range(1, 31)]
    found, expected = np.mean([(test(answers(2000, 5, 0)).mean(), test.expected_share) for test in tests], axis=0)
    assert found == pytest.approx(expected, abs=0.012)
    assert expected < 0.04


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("with_margins", [False, True])
def test_texts_that_no_class_claims_look_foreign(several, with_margins):
    held_out, foreign = (
        own if with_margins else replace(own, margins=None) for own in (answers(500, 50, 0, 7), answers(500, 50, 1, 0))
    )
    stored = json.dumps(asdict(fitted(held_out, several)), allow_nan=False)
    assert ForeignTest(**json.loads(stored))(foreign).mean() > 0.9


def test_between_two_classes_unknown_words_give_a_sure_text_away():
    assert fitted(answers(500, 2, 0))(answers(500, 2, 1, unknown=0.5)).mean() > 0.8


def test_too_few_texts_give_no_test():
    assert fitted(answers(5, 3, 0)) is None


def test_a_text_that_stops_at_the_ngrams_is_judged_by_their_standard():
    tests = ForeignTests(fitted(answers(3000, 50, 0, lead=9)), fitted(answers(3000, 50, 1, lead=4)))
    usual_for_ngrams = replace(answers(4000, 50, 2, lead=4), stopped_at_ngrams=np.arange(4000) < 2000)
    stopped, went_on = tests(usual_for_ngrams).reshape(2, -1).mean(axis=1)
    assert stopped == pytest.approx(tests.ngrams.expected_share, abs=0.012) and went_on > 0.5
