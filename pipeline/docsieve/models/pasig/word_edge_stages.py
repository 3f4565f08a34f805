"""The stage that adds PMI edges between PaSIG's words."""

from functools import partial

import numpy as np

from docsieve.config.settings import WordEdgeSettings
from docsieve.corpus.shards import Shard
from docsieve.models.pasig.word_edges import pmi_edges
from docsieve.store.arrays import write_sparse
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Splitter
from docsieve.training.run import Run


def build_word_edges(run: Run, split: Splitter, vocabulary: Location) -> Location:
    """The file of the paper's N. The vocabulary's name covers the training texts and how they are split."""
    settings = run.settings.word_edges

    def build(folder: Location) -> None:
        count = partial(_count, run.corpus.shards["train"], split, vocabulary, settings)
        run.map("Joining words by PMI", count, [folder / "edges"])

    return run.cache.stage("word-edges", 1, [vocabulary.parent.name, settings], build) / "edges"


def _count(
    shards: tuple[Shard, ...], split: Splitter, file: Location, settings: WordEdgeSettings, out: Location
) -> None:
    vocabulary = Vocabulary.read(file)

    def known_words(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        owners, ids = vocabulary.ids(split(shard.texts()))
        return ids, np.bincount(owners, minlength=shard.rows)

    ids, lengths = map(np.concatenate, zip(*map(known_words, shards), strict=True))
    write_sparse(out, pmi_edges(ids, lengths, len(vocabulary), settings.window, settings.neighbours))
