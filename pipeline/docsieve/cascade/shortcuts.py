"""Fitting a model's shortcuts: running held-out texts through each possible exit, in int8 if that costs little."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from docsieve.cascade.exit_fitting import FEWEST_TEXTS, Readings, Sample, fit_cascade, held_out
from docsieve.cascade.exits import Cascade, Exit, HeldOut
from docsieve.cascade.sources import WORDS, Sources, exit_name
from docsieve.cascade.trained_model import WHOLE, Parts, TrainedModel
from docsieve.corpus.shards import Shard, pick_rows, sample_rows
from docsieve.encoder.bert import is_bert
from docsieve.encoder.heads import Heads
from docsieve.encoder.stages import int8_ranges, weights_key
from docsieve.models.sources import ENCODER_FOLDER, HEADS_FILE, RANGES_FILE, Description, Files
from docsieve.progress import progress
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location

_MOST_TEXTS, _MOST_LOGITS = 5000, 2_000_000
_PREFIXES = 32, 64, 128
_TEXTS_AT_ONCE = 128  # Bounds the encoder's kept states.


@dataclass(frozen=True)
class Shortcuts:
    cascade: Cascade
    held_out: HeldOut | None = None
    ranges: Location | None = None
    """The file that int8 needs, if the cascade uses it."""


def fit_shortcuts(model: TrainedModel) -> Shortcuts:
    run, scored, whole = model.parts.run, model.held_out, model.mixes[WHOLE]
    settings = run.settings.cascade
    rows = sample_rows(len(model.labels), min(_MOST_TEXTS, _MOST_LOGITS // len(run.corpus.labels)))
    sample = Sample(
        whole.decision, model.labels[rows], whole.held_out[rows], scored.lengths[rows], scored.unknown[rows]
    )
    if not settings.enabled or WORDS not in model.mixes:
        return Shortcuts(Cascade(), held_out(sample, [], [sample.exact] * 2) if len(rows) else None)
    if len(rows) < FEWEST_TEXTS:  # Too few to tell what an exit costs, so only `--budget 100` takes this one.
        words = model.mixes[WORDS]
        table = held_out(sample, [np.zeros(len(rows))], [words.held_out, sample.exact, sample.exact])
        return Shortcuts(Cascade((Exit(0, 0, words.mix, 1),)), table if len(rows) else None)
    readings, ranges = Readings(sample.exact, {}, np.maximum(sample.lengths, 1)), None
    if model.parts.trained.has_exits:
        ranges = int8_ranges(run, model.parts.files[ENCODER_FOLDER]) if settings.int8 else None
        readings = _read_exits(model, sample, rows, ranges)
        if ranges and sample.loss(readings.whole) > settings.budget / 2:
            readings, ranges = _read_exits(model, sample, rows, None), None
    with progress("Choosing the shortcuts"):
        return Shortcuts(*fit_cascade(sample, scored.logits[WORDS][rows], readings, settings.budget), ranges)


def _read_exits(model: TrainedModel, sample: Sample, rows: np.ndarray, ranges: Location | None) -> Readings:
    """In int8 when there are `ranges`. That is on CPUs even where there is a GPU, as the model may be run on either."""
    parts, splits, mix = model.parts, model.held_out.splits, model.mixes[WHOLE].mix
    run, files, heads = (
        parts.run,
        parts.files | ({RANGES_FILE: ranges} if ranges else {}),
        Heads.read(parts.files[HEADS_FILE]),
    )
    exits = [] if model.is_cross_validated else _possible_exits(parts, heads)  # Else the heads have learned these rows.
    names = [*(exit_name(*stop) for stop in exits), *(name for name in parts.names if name != WORDS)]
    work = list(pick_rows([shard for split in splits for shard in run.corpus.shards[split]], rows))

    def build(folder: Location) -> None:
        setup = partial(_start_reading, files, parts.description, names, folder)
        if ranges:
            run.map("Trying the exits", lambda item: setup()(item), work)
        else:
            run.map_with("Trying the exits", setup, work)

    contents = {name: file_digest(file) for name, file in files.items() if file.info().is_file}
    inputs = [
        weights_key(files[ENCODER_FOLDER]),
        contents,
        parts.description,
        run.corpus.key(*splits),
        rows.tolist(),
        names,
    ]
    folder = run.cache.stage("exits", 2, inputs, build)
    pieces = [read_arrays(folder / shard.name) for shard, _ in work]
    found = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    whole = sample.exact
    if ranges:  # What int8 changes, on top of the held-out logits.
        exact = parts.score(*splits, rows=rows).logits
        whole = whole + mix(exact | found) - mix(exact)
    logits = {stop: found[exit_name(*stop)] for stop in exits}
    return Readings(whole, logits, found["tokens"], heads.depth, int8=bool(ranges))


def _possible_exits(parts: Parts, heads: Heads) -> list[tuple[int, int]]:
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
        found = {"tokens": batch.token_counts()}
        shorter: dict[int | None, tuple[int, np.ndarray]] = {}  # By layers: the last prefix, and its logits.
        for name, source in sources.by_name.items():
            tokens, layers = source.cost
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
