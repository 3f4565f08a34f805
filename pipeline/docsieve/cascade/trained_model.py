"""Training a model's sources and mixing them. The result is in the cache, and has not seen the test split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from docsieve.cascade.decision import Decision
from docsieve.cascade.mix import Fallback, Mix
from docsieve.cascade.mix_fitting import FittedMix, fit_decision
from docsieve.cascade.sources import ENCODER, NETWORK, SPREAD, SPREAD_FILE, WORDS, Sources
from docsieve.cascade.stratification import validation_counts
from docsieve.corpus.shards import UNLABELLED, pick_rows
from docsieve.models.family import FOLDS, Trained
from docsieve.models.ngrams.cross_validation import cross_validate_corpus
from docsieve.models.ngrams.stages import fit_ngrams
from docsieve.models.probe.record import PoolRecord
from docsieve.models.sources import (
    ENCODER_FOLDER,
    HEADS_FILE,
    NGRAMS_FOLDER,
    VOCABULARY_FILE,
    Batch,
    Description,
    EncoderUse,
)
from docsieve.progress import log
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location
from docsieve.training.run import Run

WHOLE = "exact"
"""The mix of all the sources, under the name of the option that runs it for every text."""
LABELLED = "train", "validation"

_HANDFUL, _FAR_LARGER = 8, 20
_MOST_SPREAD = 40_000  # Finding neighbours takes quadratic time, and so many labels need no help.


@dataclass(frozen=True)
class Scored:
    """What some sources made of the rows of some splits."""

    splits: tuple[str, ...]
    logits: dict[str, np.ndarray]
    lengths: np.ndarray
    """In words."""
    unknown: np.ndarray

    def take(self, rows: np.ndarray) -> Scored:
        logits = {name: own[rows] for name, own in self.logits.items()}
        return Scored(self.splits, logits, self.lengths[rows], self.unknown[rows])


@dataclass(frozen=True)
class Calibrated:
    """Some sources, mixed on the held-out rows."""

    mix: Mix
    held_out: np.ndarray
    """Those rows' logits, each by weights that were fitted without it."""
    decision: Decision


@dataclass(frozen=True)
class TrainedSources:
    """A model's trained sources."""

    run: Run
    trained: Trained
    description: Description
    files: dict[str, Location]
    names: tuple[str, ...]

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.files, self.description, self.names)

    def batches(self, splits: Sequence[str], rows: np.ndarray | None = None) -> Iterator[Batch]:
        """A batch for each shard, or for its part of these ascending `rows`, with the cache's vectors."""
        corpus = self.run.corpus
        folders = {s: self.trained.vectors(s) for s in splits if corpus.rows(s)} if self.trained.vectors else {}
        split_of = {shard: split for split in splits for shard in corpus.shards[split]}
        for shard, own in pick_rows(split_of, np.arange(sum(map(len, split_of))) if rows is None else rows):
            vectors = read_arrays(folders[split_of[shard]] / shard.name)["vectors"][own] if folders else None
            yield self.sources.batch(shard.texts().take(own), vectors)

    def score(self, *splits: str, rows: np.ndarray | None = None) -> Scored:
        logits = {name: [np.empty((0, len(self.run.corpus.labels)), np.float32)] for name in self.names}
        counts = [np.empty((2, 0), np.int64)]
        for batch in self.batches(splits, rows):
            counts.append(np.array(self.sources.count_words(batch)))
            for name, source in self.sources.by_name.items():
                logits[name].append(source.logits(batch, batch.rows))
        return Scored(splits, {name: np.concatenate(own) for name, own in logits.items()}, *np.hstack(counts))


@dataclass(frozen=True)
class TrainedModel:
    parts: TrainedSources
    """The sources before any refit on the validation rows."""
    held_out: Scored
    labels: np.ndarray
    """Of the held-out rows."""
    counts: np.ndarray
    """How many times each of them counts in fitting a mix."""
    mixes: dict[str, Calibrated]
    """Each source alone, and the `WHOLE`."""
    pool: PoolRecord | None = None
    """What unlabelled texts added to a family that does not use them itself."""

    @property
    def is_cross_validated(self) -> bool:
        return self.held_out.splits == LABELLED


def train_model(run: Run) -> TrainedModel:
    family = run.settings.family.module("training")
    parts = _with_ngrams(run, family.train(run, family.prepare(run)))
    model = _calibrate(parts, _cross_validated(parts) if parts.trained.out_of_fold else parts.score("validation"))
    return _with_spread_labels(model) if run.corpus.rows(UNLABELLED) and NETWORK in parts.names else model


def refit_ngrams(parts: TrainedSources) -> TrainedSources:
    """On the training and validation rows, if those were cut from one file. Validation has done its work by now."""
    run = parts.run
    if WORDS in parts.names and run.settings.evidence.refit and run.corpus.validation_was_cut:
        return replace(parts, files=parts.files | {NGRAMS_FOLDER: fit_ngrams(run, LABELLED)})
    return parts


def _calibrate(parts: TrainedSources, held_out: Scored) -> TrainedModel:
    corpus, logits = parts.run.corpus, held_out.logits
    labels = np.concatenate([corpus.classes(split) for split in held_out.splits])
    counts = validation_counts(parts.run, logits[WORDS], labels) if WORDS in logits else np.ones(len(labels))
    fits = {name: FittedMix.fit({name: logits[name]}, labels, counts) for name in parts.names}
    if WORDS not in parts.names:
        fits[WHOLE] = fits[parts.names[0]]
    else:
        whole, words = FittedMix.fit(logits, labels, counts), fits[WORDS]
        if rarity := _rarity(parts):
            mix = replace(whole.mix, fallback=Fallback(rarity, words.mix))
            whole = FittedMix(mix, Fallback.blend(rarity, whole.held_out, words.held_out))
        fits[WHOLE] = whole
    always_one = labels.ndim == 1 or bool(corpus.classes("train").any(axis=1).all())
    mixes = {
        name: Calibrated(fit.mix, fit.held_out, fit_decision(fit.held_out, labels, always_one))
        for name, fit in fits.items()
    }
    return TrainedModel(parts, held_out, labels, counts, mixes)


def _with_spread_labels(model: TrainedModel) -> TrainedModel:
    """With one more head in the mix, taught by the labels spread over the pool, unless validation speaks against it."""
    from docsieve.models.probe.learning import keeps_pool
    from docsieve.models.probe.on_tuned_encoder import spread_over_pool

    parts, run = model.parts, model.parts.run
    if not (
        parts.trained.vectors and WORDS in parts.names and len(model.labels) and run.corpus.rows("train") < _MOST_SPREAD
    ):
        log.warning(
            "The labels are not spread to the unlabelled texts. "
            "That takes an encoder, the n-grams, validation rows and under %s training rows.",
            f"{_MOST_SPREAD:,}",
        )
        return model
    head, record = spread_over_pool(run, parts.files[ENCODER_FOLDER], parts.trained.vectors)
    taught = replace(parts, files=parts.files | {SPREAD_FILE: head}, names=(*parts.names, SPREAD))
    other = _calibrate(taught, taught.score("validation"))
    before, after = (own.mixes[WHOLE].decision.right(own.mixes[WHOLE].held_out, own.labels) for own in (model, other))
    kept = record.kept and keeps_pool(before, after, model.labels.ndim == 2)
    scores = float(before.mean()), float(after.mean()) if record.on_topic else None
    log.info(
        "The whole model scores %.1f%% with the unlabelled texts and %.1f%% without.",
        100 * after.mean(),
        100 * before.mean(),
    )
    return replace(other if kept else model, pool=PoolRecord(record.texts, record.on_topic, *scores, kept))


def _with_ngrams(run: Run, trained: Trained) -> TrainedSources:
    settings, files = run.settings, dict(trained.files)
    if settings.uses_ngrams:
        files[NGRAMS_FOLDER] = fit_ngrams(run, LABELLED if trained.out_of_fold else ("train",))
    use = EncoderUse(max_tokens=settings.encoder.max_tokens, pooling=settings.encoder.pooling)
    description = Description(
        family=settings.family_name,
        network=trained.network,
        encoder=use if trained.vectors else None,
        known_words=f"{NGRAMS_FOLDER}/{VOCABULARY_FILE}" if settings.uses_ngrams else VOCABULARY_FILE,
        words_are_tokens=trained.words_are_tokens,
    )
    present = {NETWORK: trained.network is not None, ENCODER: HEADS_FILE in files, WORDS: settings.uses_ngrams}
    return TrainedSources(run, trained, description, files, tuple(name for name in present if present[name]))


def _rarity(parts: TrainedSources) -> dict[int, float]:
    """For each class with a handful of texts among far larger ones, how far to leave it to the n-grams.

    A network that is trained by gradient steps all but never predicts such a class, and would outvote the SVM.
    """
    classes = parts.run.corpus.classes("train")
    if classes.ndim == 2 or parts.trained.network is None:
        return {}
    sizes = np.bincount(classes)
    shares = np.clip(2 - sizes / min(_HANDFUL, sizes.max() / _FAR_LARGER), 0, 1)
    return {int(number): round(float(shares[number]), 3) for number in np.flatnonzero(shares)}


def _cross_validated(parts: TrainedSources) -> Scored:
    corpus, logits = parts.run.corpus, dict(parts.trained.out_of_fold or {})
    batch = parts.sources.batch(pa.concat_arrays([shard.texts() for s in LABELLED for shard in corpus.shards[s]]))
    lengths, unknown = parts.sources.count_words(batch)
    if WORDS in parts.names:
        found, _ = cross_validate_corpus(corpus, FOLDS, parts.run.settings.evidence)
        logits[WORDS], unknown = found.logits, found.unknown
    return Scored(LABELLED, logits, lengths, unknown)
