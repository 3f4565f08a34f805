"""Training a model's sources and mixing them. The result is in the cache, and has not seen the test split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from docsieve.cascade.decision import Decision
from docsieve.cascade.mix import Fallback, Mix
from docsieve.cascade.mix_fitting import FittedMix, fit_decision
from docsieve.cascade.sources import ENCODER, NETWORK, WORDS, Sources
from docsieve.corpus.shards import pick_rows
from docsieve.models.family import FOLDS, Trained
from docsieve.models.ngrams.cross_validation import cross_validate
from docsieve.models.ngrams.stages import fit_ngrams
from docsieve.models.sources import HEADS_FILE, NGRAMS_FOLDER, VOCABULARY_FILE, Batch, Description, EncoderUse
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location
from docsieve.training.run import Run

WHOLE = "exact"
LABELLED = "train", "validation"

_HANDFUL, _FAR_LARGER = 8, 20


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
class Parts:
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
    parts: Parts
    """As they gave `held_out`, unless that was cross-validated."""
    held_out: Scored
    labels: np.ndarray
    """Of the held-out rows."""
    mixes: dict[str, Calibrated]
    """Each source alone, and the `WHOLE`."""

    @property
    def is_cross_validated(self) -> bool:
        return self.held_out.splits == LABELLED

    @cached_property
    def final(self) -> Parts:
        """With the n-grams refitted on the training and validation rows, if those were cut from one file."""
        run = self.parts.run
        if WORDS in self.parts.names and run.settings.evidence.refit and run.corpus.validation_was_cut:
            return replace(self.parts, files=self.parts.files | {NGRAMS_FOLDER: fit_ngrams(run, LABELLED)})
        return self.parts


def train_model(run: Run) -> TrainedModel:
    family = run.settings.family.module("training")
    parts = _with_ngrams(run, family.train(run, family.prepare(run)))
    held_out = _cross_validated(parts) if parts.trained.out_of_fold else parts.score("validation")
    labels = np.concatenate([run.corpus.classes(split) for split in held_out.splits])
    always_one = labels.ndim == 1 or bool(run.corpus.classes("train").any(axis=1).all())

    def calibrated(*names: str) -> Calibrated:
        fitted = FittedMix.fit({name: held_out.logits[name] for name in names}, labels)
        if len(names) > 1 and (rarity := _rarity(parts)):
            fitted = FittedMix(
                replace(fitted.mix, fallback=Fallback(rarity, mixes[WORDS].mix)),
                Fallback.blend(rarity, fitted.held_out, mixes[WORDS].held_out),
            )
        return Calibrated(fitted.mix, fitted.held_out, fit_decision(fitted.held_out, labels, always_one))

    mixes: dict[str, Calibrated] = {name: calibrated(name) for name in parts.names}
    mixes[WHOLE] = calibrated(*parts.names) if WORDS in parts.names else mixes[parts.names[0]]
    return TrainedModel(parts, held_out, labels, mixes)


def _with_ngrams(run: Run, trained: Trained) -> Parts:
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
    return Parts(run, trained, description, files, tuple(name for name in present if present[name]))


def _rarity(parts: Parts) -> dict[int, float]:
    """For each class with a handful of texts among far larger ones, how far to leave it to the n-grams.

    A network that is trained by gradient steps all but never predicts such a class, and would outvote the SVM.
    """
    classes = parts.run.corpus.classes("train")
    if classes.ndim == 2 or parts.trained.network is None:
        return {}
    sizes = np.bincount(classes)
    shares = np.clip(2 - sizes / min(_HANDFUL, sizes.max() / _FAR_LARGER), 0, 1)
    return {int(number): round(float(shares[number]), 3) for number in np.flatnonzero(shares)}


def _cross_validated(parts: Parts) -> Scored:
    corpus, logits = parts.run.corpus, dict(parts.trained.out_of_fold or {})
    batch = parts.sources.batch(pa.concat_arrays([shard.texts() for s in LABELLED for shard in corpus.shards[s]]))
    lengths, unknown = parts.sources.count_words(batch)
    if WORDS in parts.names:
        labels = np.concatenate([corpus.classes(split) for split in LABELLED])
        found = cross_validate(
            batch.texts, labels, len(corpus.labels), corpus.folds(FOLDS), parts.run.settings.evidence
        )
        logits[WORDS], unknown = found.logits, found.unknown
    return Scored(LABELLED, logits, lengths, unknown)
