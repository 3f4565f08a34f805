"""How many cut validation texts repeat training texts, with and without groups: near_copies.py DATA..."""

import sys

import numpy as np
import pyarrow as pa

from docsieve.config.settings import Settings
from docsieve.corpus.passages import passages
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.splits import hash_keys
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.store.location import Location


def repeating(texts, held_out):
    """The share of the held-out texts with over 30% of their passages in the others, boilerplate aside."""
    train, validation = texts.filter(~held_out), texts.filter(held_out)
    hashes, owners = passages(train)
    known, codes = np.unique(hashes, return_inverse=True)
    holders = np.bincount(np.unique(codes * len(train) + owners) // len(train))
    hashes, owners = passages(validation)
    places = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
    counts = np.where(known[places] == hashes, holders[places], 0)
    rare = counts <= max(10, 0.01 * len(train))
    repeated, total = (np.bincount(owners[kept], minlength=len(validation)) for kept in (rare & (counts > 0), rare))
    return (repeated > 0.3 * total).mean()


if __name__ == "__main__":
    print("| Corpus | Cut text by text | Cut by groups |\n|---|---|---|")
    for place in map(Location.of, sys.argv[1:]):
        corpus = read_corpus(LocalEngine(), Cache.at(None), TrainingData((place,)), Settings())
        texts = pa.concat_arrays([shard.texts() for split in ("train", "validation") for shard in corpus.shards[split]])
        by_text = repeating(texts, hash_keys(texts.to_pylist()) < Settings().split.validation)
        by_group = repeating(texts, np.arange(len(texts)) >= corpus.rows("train"))
        print(f"| `{place.name}` | {by_text:.1%} | {by_group:.1%} |")
