"""Fitting a model's shortcuts: running texts that it has not learned through each possible exit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from docsieve.cascade.exit_fitting import FEWEST_TEXTS, Readings, Sample, fit_cascade, held_out
from docsieve.cascade.exits import Cascade, Exit, HeldOut
from docsieve.cascade.sources import WORDS, Sources, exit_name
from docsieve.cascade.students import teach_students
from docsieve.cascade.trained_model import WHOLE, Scored, TrainedModel, TrainedSources
from docsieve.corpus.shards import UNLABELLED, Shard, pick_rows, sample_rows
from docsieve.encoder.bert import is_bert
from docsieve.encoder.heads import Heads
from docsieve.encoder.stages import int8_ranges, weights_key
from docsieve.models.sources import ENCODER_FOLDER, HEADS_FILE, RANGES_FILE, Cost, Description, Files, HeadSource
from docsieve.progress import progress
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location

_MOST_TEXTS, _MOST_LOGITS = 5000, 1_000_000
_PREFIXES = 32, 64, 128
_TEXTS_AT_ONCE = 128  # Bounds the encoder's kept states.


@dataclass(frozen=True)
class Shortcuts:
    cascade: Cascade
    held_out: HeldOut | None
    files: dict[str, Location] = field(default_factory=dict)
    """Those that the cascade needs besides the model's own: for int8, and its students'."""


def fit_shortcuts(model: TrainedModel) -> Shortcuts:
    settings, whole = model.parts.run.settings.cascade, model.mixes[WHOLE]
    most = min(_MOST_TEXTS, _MOST_LOGITS // len(model.parts.run.corpus.labels))
    scored = model.held_out.take(rows := sample_rows(len(model.labels), most))
    sample = Sample(
        whole.decision, model.labels[rows], whole.held_out[rows], scored.lengths, scored.unknown, model.counts[rows]
    )
    possible = settings.enabled and WORDS in model.mixes
    students = teach_students(model) if possible else None
    if not possible or (len(rows) < FEWEST_TEXTS and not students):
        # With too few texts to tell what an exit costs, only `--budget 100` takes this one.
        exits = (Exit(0, 0, model.mixes[WORDS].mix, 1),) if possible else ()
        readings = Readings(sample.exact, scored.logits, {}, scored.lengths)
        return Shortcuts(Cascade(exits), held_out(sample, readings, exits) if len(rows) else None)

    parts, splits, labelled = model.parts, scored.splits, np.arange(len(rows))
    words, fitted = scored.logits[WORDS], labelled
    if students:
        parts, splits, pool = students.parts, (*splits, UNLABELLED), students.teacher.take(students.rows[:most])
        sample, words = _with_pool(sample, model, pool), np.concatenate([words, pool.logits[WORDS]])
        rows = np.append(rows, len(model.labels) + students.rows[:most])
        # A cross-validated model has learned all its labelled rows by now, and so have its students.
        fitted = np.arange(len(labelled) * model.is_cross_validated, len(rows))
    read = partial(
        _read, model, parts, splits, rows, sample, words, try_exits=bool(students) or not model.is_cross_validated
    )
    ranges = int8_ranges(parts.run, parts.files[ENCODER_FOLDER]) if settings.int8 and parts.trained.has_exits else None
    readings = read(ranges)
    if ranges and sample.loss(readings.whole) > settings.budget / 2:  # int8 costs too much, so read again in fp32.
        ranges, readings = None, read(None)
    with progress("Choosing the shortcuts"):
        cascade = fit_cascade(sample.take(fitted), readings.take(fitted), settings.budget)
    table = held_out(sample.take(labelled), readings.take(labelled), cascade.exits) if len(labelled) else None
    if table and students and model.is_cross_validated:  # So an exit gets no credit where the folds' model was wrong.
        table = replace(table, right=table.right & table.right[-1])
    used = {name for stop in cascade.exits for name in stop.mix.weights} - set(model.parts.names)
    files = {name: file for name, file in parts.files.items() if name.partition("/")[0] in used}
    return Shortcuts(cascade, table, files | ({RANGES_FILE: ranges} if ranges else {}))


def _with_pool(sample: Sample, model: TrainedModel, pool: Scored) -> Sample:
    """The unlabelled texts get labels that are drawn from the whole model's probabilities."""
    exact, draw = model.mixes[WHOLE].mix(pool.logits), np.random.default_rng(0)
    if sample.decision.several:
        labels = exact + draw.logistic(size=exact.shape) > 0
    else:
        labels = (exact + draw.gumbel(size=exact.shape)).argmax(axis=1)
    pairs = (
        (sample.labels, labels),
        (sample.exact, exact),
        (sample.lengths, pool.lengths),
        (sample.unknown, pool.unknown),
        (sample.counts, np.ones(len(labels))),
    )
    return Sample(sample.decision, *map(np.concatenate, pairs))


def _read(
    model: TrainedModel,
    parts: TrainedSources,
    splits: Sequence[str],
    rows: np.ndarray,
    sample: Sample,
    words: np.ndarray,
    ranges: Location | None,
    *,
    try_exits: bool,
) -> Readings:
    """In int8 when there are `ranges`. That is on CPUs even where there is a GPU, as the model may be run on either."""
    run, files = parts.run, parts.files | ({RANGES_FILE: ranges} if ranges else {})
    heads = Heads.read(files[HEADS_FILE]) if parts.trained.has_exits else None
    costs = {exit_name(*cost): cost for cost in _possible_exits(parts, heads)} if heads and try_exits else {}
    for name in (name for name in parts.names if name not in model.parts.names):
        tokens, layers = parts.sources.by_name[name].cost
        costs[name] = tokens or 0, layers or 0
    names = [*costs, *(name for name in model.parts.names if name != WORDS and ranges)]
    work = list(pick_rows([shard for split in splits for shard in run.corpus.shards[split]], rows))

    def build(folder: Location) -> None:
        setup = partial(_start_reading, files, parts.description, names, folder)
        if ranges:
            run.map("Trying the exits", lambda item: setup()(item), work)
        else:
            run.map_with("Trying the exits", setup, work)

    found = {"tokens": np.maximum(sample.lengths, 1)}
    if names:
        inputs = [_contents(files), parts.description, run.corpus.text_key(*splits), rows.tolist(), names]
        folder = run.cache.stage("exits", 3, inputs, build)
        pieces = [read_arrays(folder / shard.name) for shard, _ in work]
        found |= {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    whole, mix = sample.exact, model.mixes[WHOLE].mix
    if ranges:  # What int8 changes, on top of the held-out logits.
        exact = model.parts.score(*splits, rows=rows).logits
        whole = whole + mix(exact | found) - mix(exact)
    logits = {name: found[name] for name in costs} | {WORDS: words}
    return Readings(whole, logits, costs | {WORDS: (0, 0)}, found["tokens"], heads.depth if heads else 1, bool(ranges))


def _contents(files: Files) -> dict[str, object]:
    """For a cache key. A folder is named by its stage, and an encoder's by its weights too."""
    return {
        name: weights_key(file)
        if name.endswith(ENCODER_FOLDER)
        else file.parent.name
        if file.is_dir()
        else file_digest(file)
        for name, file in files.items()
    }


def _possible_exits(parts: TrainedSources, heads: Heads) -> list[tuple[int, int]]:
    """Tokens and layers, but for all of both, which is no shortcut."""
    assert parts.sources.encoder
    longest = parts.sources.encoder.tokenizer.max_tokens
    layers = heads.layers.tolist() if is_bert(parts.files[ENCODER_FOLDER]) else [heads.depth]
    return [(size, layer) for size in (*(size for size in _PREFIXES if size < longest), longest) for layer in layers][
        :-1
    ]


def _start_reading(
    files: Files, description: Description, names: Sequence[str], folder: Location
) -> Callable[[tuple[Shard, np.ndarray]], None]:
    sources = Sources(files, description, names, int8=RANGES_FILE in files, on_cpu=RANGES_FILE in files)

    def read(texts: pa.Array) -> dict[str, np.ndarray]:
        batch = sources.batch(texts)
        found = {"tokens": batch.token_counts()} if sources.encoder else {}
        shorter: dict[int | None, tuple[int, np.ndarray]] = {}  # By layers: the last prefix, and its logits.
        for name, source in sources.by_name.items():
            tokens, layers = source.cost if isinstance(source, HeadSource) else Cost()
            if layers not in shorter:
                found[name] = source.logits(batch, batch.rows)
            else:  # A text that a shorter prefix held whole reads the same again.
                size, found[name] = shorter[layers][0], shorter[layers][1].copy()
                if len(rows := np.flatnonzero(found["tokens"] > size)):
                    found[name][rows] = source.logits(batch, rows)
            if tokens:
                shorter[layers] = tokens, found[name]
        return found

    def write(item: tuple[Shard, np.ndarray]) -> None:
        texts = item[0].texts().take(item[1])
        pieces = [read(texts[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(texts), _TEXTS_AT_ONCE)]
        write_arrays(folder / item[0].name, {name: np.concatenate([own[name] for own in pieces]) for name in pieces[0]})

    return write
