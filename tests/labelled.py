"""Reading labelled files as `train` does, without training."""

import pandas as pd

from docsieve.config.loading import resolve
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.splits import SPLITS
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.store.location import Location


def read(*labelled, unlabelled=(), corrections=None, label_map=None, **changes):
    """The cache lies beside the first input. In `changes`, `split__test` stands for `split.test`."""
    places = (tuple(map(Location.of, own)) for own in (labelled, unlabelled))
    data = TrainingData(*places, corrections and Location.of(corrections), label_map and Location.of(label_map))
    settings = resolve({key.replace("__", "."): value for key, value in changes.items()})
    return read_corpus(LocalEngine(), Cache.at(str(labelled[0].parent / "cache")), data, settings)


def write_csv(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(file, index=False)
    return file


def labels_by(corpus, column="text"):
    pairs = (zip(corpus.column(split, column), corpus.truth(split), strict=True) for split in SPLITS)
    return {key: labels for own in pairs for key, labels in own}
