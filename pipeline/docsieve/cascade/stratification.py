"""Taking the luck out of a small validation split, by post-stratification.

A few hundred texts are easier or harder than their corpus by a couple of points, and confidences that are fitted on
them are then off by as much. The n-grams are cheap to cross-validate on every labelled row, which shows how often they
are really sure and right. Each validation text is weighted so that validation shows the same.
"""

from functools import partial

import numpy as np

from docsieve.corpus.shards import Corpus
from docsieve.models.ngrams.cross_validation import cross_validate_corpus
from docsieve.models.ngrams.settings import NgramSettings
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.training.run import Run

_FEW_TEXTS, _MOST_TRAINING_TEXTS = 500, 5000
_FOLDS = 10  # So that each fold's model has learned from as many rows as the one that validation judges.
_BANDS, _PRIOR_TEXTS = 4, 2


def validation_counts(run: Run, words: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How many times each validation text should count, given the n-grams' logits for them. The mean is 1."""
    corpus, settings = run.corpus, run.settings.evidence
    is_small = 0 < len(labels) < _FEW_TEXTS and corpus.rows("train") < _MOST_TRAINING_TEXTS
    # Beside fine-tuning this takes no time to speak of. A validation file of the user's own is taken as it is.
    if not (is_small and labels.ndim == 1 and corpus.validation_was_cut and run.settings.fine_tunes):
        return np.ones(len(labels))

    def build(folder: Location) -> None:
        run.map("Cross-validating the n-grams", partial(_write_strata, corpus, settings), [folder / "strata"])

    folder = run.cache.stage("strata", 2, [corpus.key("train", "validation"), settings], build)
    return counts_to_match(strata(words, labels), read_arrays(folder / "strata")["strata"])


def strata(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each text, from the quartile of its margin and whether its answer is right."""
    second, first = np.sort(logits, axis=1)[:, -2:].T
    bands = np.searchsorted(np.quantile(first - second, np.arange(1, _BANDS) / _BANDS), first - second)
    return 2 * bands + (logits.argmax(axis=1) == labels)


def counts_to_match(sample: np.ndarray, population: np.ndarray) -> np.ndarray:
    """A weight for each of the sample's texts that gives its strata the population's shares. Small strata move less."""
    found, wanted = (np.bincount(own, minlength=2 * _BANDS) * len(sample) / len(own) for own in (sample, population))
    counts = ((wanted + _PRIOR_TEXTS) / (found + _PRIOR_TEXTS))[sample]
    return counts / counts.mean()


def _write_strata(corpus: Corpus, settings: NgramSettings, out: Location) -> None:
    found, labels = cross_validate_corpus(corpus, _FOLDS, settings)
    write_arrays(out, {"strata": strata(found.logits, labels)})
