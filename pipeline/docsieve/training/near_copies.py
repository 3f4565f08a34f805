"""Which validation texts repeat training texts, as replies, forwards and new versions do.

A random cut puts such texts on both sides, where they are easier than next month's will be.
"""

from functools import partial

import numpy as np
import pyarrow.compute as pc

from docsieve.corpus.passages import passages
from docsieve.corpus.shards import Shard
from docsieve.progress import log
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.training.run import Run

_MOST_CHARACTERS = 4000  # Of a validation text, which bounds memory.
_REPEATED = 0.1  # Of a text's passages.
_BOILERPLATE = 10, 0.01  # A passage in more training texts than this number and this share will be in new texts too.
_WORTH_SAYING = 0.25


def near_copies(run: Run, rows: np.ndarray) -> np.ndarray:
    """For those validation rows. None is one if the user chose the validation texts."""
    corpus = run.corpus
    if not corpus.validation_was_cut:
        return np.zeros(len(rows), bool)

    def build(folder: Location) -> None:
        hashes, owners = passages(pc.utf8_slice_codeunits(corpus.texts("validation", rows), 0, _MOST_CHARACTERS))
        wanted, codes = np.unique(hashes, return_inverse=True)
        write_arrays(folder / "wanted", {"hashes": wanted})
        texts = np.zeros(len(wanted), np.int64)
        for found, counts in run.map("Looking for near copies", partial(_find, folder / "wanted"), train):
            texts[found] += counts
        (folder / "wanted").remove()
        own = texts[codes] <= max(_BOILERPLATE[0], _BOILERPLATE[1] * corpus.rows("train"))
        repeated, total = (np.bincount(owners[kept], minlength=len(rows)) for kept in (own & (texts[codes] > 0), own))
        write_arrays(folder / "copies", {"copies": repeated > _REPEATED * total})

    train, inputs = corpus.shards["train"], [corpus.key("train", "validation"), rows.tolist()]
    copies = read_arrays(run.cache.stage("near-copies", 2, inputs, build) / "copies")["copies"]
    if copies.mean() >= _WORTH_SAYING:
        log.warning(
            f"{copies.mean():.0%} of the validation texts repeat passages of training texts, so scores on rows cut "
            "from this file may flatter the model. Name the thread with --group-column, or give later rows as test.*."
        )
    return copies


def _find(wanted_file: Location, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the wanted passages that the shard has, and how many of its texts have each."""
    wanted, (hashes, owners) = read_arrays(wanted_file)["hashes"], passages(shard.texts())
    order = np.argsort(hashes)  # Several times as quick to look up in order.
    hashes, owners = hashes[order], owners[order]
    places = np.searchsorted(wanted, hashes)
    found = places < np.searchsorted(wanted, hashes, "right")
    return np.unique(np.unique(places[found] * shard.rows + owners[found]) // shard.rows, return_counts=True)
