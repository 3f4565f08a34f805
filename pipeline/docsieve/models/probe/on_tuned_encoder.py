"""The probe's label spreading, on the vectors of an encoder that another family has trained."""

from collections.abc import Callable
from dataclasses import replace

from docsieve.corpus.shards import UNLABELLED
from docsieve.models.probe.record import PoolRecord
from docsieve.models.probe.training import ProbeInputs, train
from docsieve.models.sources import HEADS_FILE
from docsieve.store.location import Location
from docsieve.training.counting import Terms, build_vocabulary
from docsieve.training.run import Run


def spread_over_pool(run: Run, encoder: Location, vectors: Callable[[str], Location]) -> tuple[Location, PoolRecord]:
    """The file of a head that has learned from the training rows and the pool, and never from the validation rows."""
    corpus = replace(run.corpus, validation_was_cut=False)
    folders = {split: vectors(split) for split in ("train", "validation", UNLABELLED)}
    words = build_vocabulary(run, Terms(), 2, 20_000, splits=("train", UNLABELLED))
    trained = train(run, ProbeInputs(corpus, run.settings.encoder, encoder, folders, words))
    return trained.files[HEADS_FILE], trained.diagnostics()["unlabelled"]
