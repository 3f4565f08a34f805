import numpy as np
import pytest
from scipy.special import softmax

from docsieve.cascade.mix_fitting import fit_mix
from docsieve.cascade.stratification import counts_to_match, strata


def texts(count, seed):
    """Calibrated logits, and labels that are drawn from them."""
    draw = np.random.default_rng(seed)
    logits = 3 * draw.normal(size=(count, 8))
    return logits, (logits + draw.gumbel(size=logits.shape)).argmax(axis=1)


def test_a_text_that_counts_twice_is_as_two_texts():
    logits, labels = texts(400, 0)
    counts = 1 + (logits.argmax(axis=1) == labels)
    counted = fit_mix({"words": logits}, labels, counts)
    repeated = fit_mix({"words": logits.repeat(counts, axis=0)}, labels.repeat(counts))
    assert (counted.weights["words"], counted.power) == pytest.approx(
        (repeated.weights["words"], repeated.power), rel=0.03
    )


def test_matching_the_corpus_takes_the_luck_out_of_a_small_validation_split():
    unseen, _ = population = texts(5000, 0)
    truth, errors = softmax(unseen, axis=1).max(axis=1).mean(), []
    for seed in range(1, 16):
        logits, labels = texts(300, seed)
        counts = counts_to_match(strata(logits, labels), strata(*population))
        mixes = (fit_mix({"words": logits}, labels, own) for own in (None, counts))
        errors.append([abs(softmax(mix({"words": unseen}), axis=1).max(axis=1).mean() - truth) for mix in mixes])
    plain, matched = np.mean(errors, axis=0)
    assert matched < 0.75 * plain
