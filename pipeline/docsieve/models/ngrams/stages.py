"""The stages of the word evidence, which every kind of model can use."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from docsieve.config.settings import EvidenceSettings
from docsieve.corpus.shards import Corpus, Shard
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.nodes import Nodes, split_nodes
from docsieve.store.arrays import write_sparse
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Words, split_words
from docsieve.training.counting import Splitting, build_vocabulary, read_counts
from docsieve.training.run import Run


def fit_ngrams(run: Run, *, final: bool = False) -> Location:
    """The folder of an `NgramModel`.

    The `final` one is saved. It also learns from the validation rows, if those were cut from the training file: they
    have done their work by then, and are a tenth more data.
    """
    settings, corpus = run.settings.evidence, run.corpus
    pairs, parts = bool(settings.pair_weight), settings.parts_for(corpus.rows("train"))
    splitting = Splitting(partial(split_nodes, pairs=pairs, parts=parts), ["nodes", pairs, parts])
    vocabulary = build_vocabulary(run, splitting, settings.min_count, settings.most_nodes(len(corpus.labels)))

    def count(folder: Location) -> None:
        shards = [*corpus.shards["train"], *corpus.shards["validation"]]
        run.map("Joining texts to words", partial(_count, folder, vocabulary, settings.opening), shards)

    inputs = [corpus.key("train", "validation"), vocabulary.parent.name, settings.opening]
    counts = run.cache.stage("evidence-edges", 1, inputs, count)
    splits = ("train", "validation") if final and settings.refit and corpus.validation_was_cut else ("train",)

    def build(folder: Location) -> None:
        fit = partial(_fit, corpus, splits, vocabulary, counts, settings)
        run.map("Weighing word evidence", fit, [folder / "evidence"])

    return run.cache.stage("evidence", 3, [counts.name, settings, splits], build) / "evidence"


def _count(folder: Location, vocabulary: Location, opening: float, shard: Shard) -> None:
    nodes, words = _nodes(vocabulary, vocabulary.info().mtime_ns), Words.of(split_words(shard.texts()))
    write_sparse(folder / shard.name, nodes.counts(words, list(nodes.find(words)), opening))


@lru_cache(maxsize=1)
def _nodes(vocabulary: Location, written: int) -> Nodes:
    """Once for all of a worker's shards, as it takes longer than counting one."""
    return Nodes(Vocabulary.read(vocabulary).words)


def _fit(
    corpus: Corpus,
    splits: Sequence[str],
    vocabulary: Location,
    counts: Location,
    settings: EvidenceSettings,
    out: Location,
) -> None:
    matrix = read_counts(counts, [shard for split in splits for shard in corpus.shards[split]])
    labels = np.concatenate([corpus.classes(split) for split in splits])
    NgramModel.fit(Vocabulary.read(vocabulary), matrix, labels, len(corpus.labels), settings).write(out)
