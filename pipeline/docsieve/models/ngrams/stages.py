"""The stages of the n-gram model, which every family's network is mixed with."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from docsieve.corpus.shards import Corpus, Shard
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.nodes import NgramCounter, count_ngrams
from docsieve.models.ngrams.settings import NgramSettings
from docsieve.store.arrays import write_sparse
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import split_words
from docsieve.training.counting import Terms, build_vocabulary, read_counts
from docsieve.training.run import Run


def fit_ngrams(run: Run, splits: Sequence[str] = ("train",)) -> Location:
    """The folder of an `NgramModel` of those splits' rows."""
    settings = run.settings.evidence
    vocabulary, counts = count_splits(run, splits)

    def build(folder: Location) -> None:
        run.map(
            "Fitting the n-grams", partial(_fit, run.corpus, splits, vocabulary, counts, settings), [folder / "svm"]
        )

    return run.cache.stage("ngrams", 1, [counts.name, run.corpus.key(*splits), settings], build) / "svm"


def count_splits(run: Run, splits: Sequence[str]) -> tuple[Location, Location]:
    """The file of those splits' vocabulary of n-grams, and the folder of their shards' counts."""
    settings, corpus = run.settings.evidence, run.corpus
    pairs, parts = bool(settings.pair_weight), settings.parts_for(sum(map(corpus.rows, splits)))
    terms = Terms(["n-grams", pairs, parts], count=partial(count_ngrams, pairs=pairs, parts=parts))
    most = settings.most_ngrams(len(corpus.labels))
    vocabulary = build_vocabulary(run, terms, settings.min_count, most, splits=splits)

    def build(folder: Location) -> None:
        shards = [shard for split in splits for shard in corpus.shards[split]]
        run.map("Counting n-grams", partial(_count, folder, vocabulary, settings.opening), shards)

    return vocabulary, run.cache.stage("ngram-counts", 1, [vocabulary.parent.name, settings.opening], build)


def _count(folder: Location, vocabulary: Location, opening: float, shard: Shard) -> None:
    write_sparse(folder / shard.name, NgramCounter(Vocabulary.read(vocabulary), opening)(split_words(shard.texts())))


def _fit(
    corpus: Corpus,
    splits: Sequence[str],
    vocabulary: Location,
    counts: Location,
    settings: NgramSettings,
    out: Location,
) -> None:
    matrix = read_counts(counts, [shard for split in splits for shard in corpus.shards[split]])
    labels = np.concatenate([corpus.classes(split) for split in splits])
    NgramModel.fit(Vocabulary.read(vocabulary), matrix, labels, len(corpus.labels), settings).write(out)
