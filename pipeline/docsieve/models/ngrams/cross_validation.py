"""What the n-gram model says of texts that it has not learned, for a corpus that fits in memory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from docsieve.corpus.shards import Corpus
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.nodes import NgramCounter, count_ngrams
from docsieve.models.ngrams.settings import NgramSettings
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import split_words

_TEXTS_AT_ONCE = 2000


@dataclass(frozen=True)
class OutOfFold:
    logits: np.ndarray
    unknown: np.ndarray
    """How many of each text's words the other folds' vocabulary lacks."""


def cross_validate_corpus(corpus: Corpus, folds: int, settings: NgramSettings) -> tuple[OutOfFold, np.ndarray]:
    """For the training rows and then the validation rows, with their labels."""
    splits = "train", "validation"
    texts = pa.concat_arrays([shard.texts() for split in splits for shard in corpus.shards[split]])
    labels = np.concatenate([corpus.classes(split) for split in splits])
    return cross_validate(texts, labels, len(corpus.labels), corpus.folds(folds), settings), labels


def cross_validate(
    texts: pa.Array, labels: np.ndarray, classes: int, folds: np.ndarray, settings: NgramSettings
) -> OutOfFold:
    """Each fold is scored by a model, and a vocabulary, of the other folds."""
    words, parts = split_words(texts), settings.parts_for(len(texts))
    rows = {fold: np.flatnonzero(folds == fold) for fold in np.unique(folds)}
    counted = [
        (fold, count_ngrams(words.take(piece), pairs=bool(settings.pair_weight), parts=parts))
        for fold, own in rows.items()
        for piece in np.array_split(own, len(own) // _TEXTS_AT_ONCE + 1)
    ]
    found = OutOfFold(np.zeros((len(texts), classes), np.float32), words.lengths.copy())
    for fold, own in rows.items():
        if not len(others := np.flatnonzero(folds != fold)):
            continue
        tables = (table for number, table in counted if number != fold)
        vocabulary = Vocabulary.from_counts(tables, len(others), settings.min_count, settings.most_ngrams(classes))
        counts = NgramCounter(vocabulary, settings.opening)(words.take(others))
        found.logits[own] = NgramModel.fit(vocabulary, counts, labels[others], classes, settings).logits(
            words.take(own)
        )
        found.unknown[own] = vocabulary.unknown(words.take(own))
    return found
