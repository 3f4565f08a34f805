"""Stages that run the encoder as the cascade would: its heads, its int8 ranges, and what each exit says."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, pick_rows, sample_rows, truth_matrix
from docsieve.encoder.bert import encoder_size, is_bert
from docsieve.encoder.heads import Heads
from docsieve.encoder.stages import weights_key
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.training.run import Run

_PREFIXES = 32, 64, 128
_RANGE_TEXTS = 64
_PROBE_TEXTS = 20_000
_TEXTS_PER_TASK = 512


@dataclass(frozen=True)
class Encoded:
    """What the encoder made of some validation texts."""

    vectors: np.ndarray
    heads: dict[tuple[int, int], np.ndarray]
    """Logits, by tokens and layers."""
    tokens: np.ndarray


def encoder_heads(run: Run, encoder: Location, text_vectors: Location) -> Location:
    """The file of its `Heads`. A frozen encoder gets one, by ridge regression on its vectors."""
    if run.settings.finetune.enabled:
        return encoder.parent / "heads.safetensors"

    def build(folder: Location) -> None:
        _probe(run.corpus, encoder, text_vectors).write(folder / "heads")  # A second's work, which needs no worker.

    return run.cache.stage("probe", 1, [run.corpus.key("train"), text_vectors.name], build) / "heads"


def int8_ranges(run: Run, encoder: Location) -> Location | None:
    """The file of the encoder's ranges on some training texts, or None for an encoder that cannot run in int8."""
    if not is_bert(encoder):
        return None
    corpus, max_tokens = run.corpus, run.settings.encoder.max_tokens

    def build(folder: Location) -> None:
        run.map("Measuring the encoder's ranges", partial(_ranges, corpus, encoder, max_tokens), [folder / "ranges"])

    return run.cache.stage("ranges", 1, [weights_key(encoder), corpus.key("train"), max_tokens], build) / "ranges"


def read_validation(run: Run, encoder: Location, heads: Location, ranges: Location | None, rows: np.ndarray) -> Encoded:
    """In int8 when there are `ranges`. That is on CPUs even where there is a GPU, as the model may be run on either."""
    settings, starts = run.settings, range(0, len(rows), _TEXTS_PER_TASK)

    def build(folder: Location) -> None:
        work = [(rows[start : start + _TEXTS_PER_TASK], folder / str(start)) for start in starts]
        setup = partial(_start_reading, run.corpus, encoder, heads, ranges, settings)
        if ranges:
            run.map("Trying the exits", lambda item: setup()(item), work)
        else:
            run.map_with("Trying the exits", setup, work)

    files = [weights_key(encoder), file_digest(heads), ranges and file_digest(ranges)]
    inputs = [files, run.corpus.key("validation"), rows.tolist(), settings.encoder.max_tokens, settings.encoder.pooling]
    folder = run.cache.stage("exits", 1, inputs, build)
    pieces = [read_arrays(folder / str(start)) for start in starts]
    found = {name: np.concatenate([piece[name] for piece in pieces]) for name in sorted(pieces[0])}
    vectors, tokens = found.pop("vectors"), found.pop("tokens")
    logits = {(int(name.split()[0]), int(name.split()[1])): array for name, array in found.items()}
    return Encoded(vectors, logits, tokens)


def _probe(corpus: Corpus, encoder: Location, text_vectors: Location) -> Heads:
    from sklearn.linear_model import RidgeCV

    rows = sample_rows(corpus.rows("train"), _PROBE_TEXTS)
    picked = pick_rows(corpus.shards["train"], rows)
    vectors = np.concatenate([read_arrays(text_vectors / shard.name)["vectors"][own] for shard, own in picked])
    vectors, truth = vectors.astype(np.float64), truth_matrix(corpus.classes("train")[rows], len(corpus.labels))
    penalties = max(vectors.var(axis=0).sum(), 1e-9) * np.geomspace(0.01, 10, 7)
    ridge = RidgeCV(penalties).fit(vectors, 8 * truth - 4.0)  # On the scale of logits.
    _, depth = encoder_size(encoder)
    return Heads(np.array([depth]), ridge.coef_.T[None].astype(np.float32), ridge.intercept_[None].astype(np.float32))


def _ranges(corpus: Corpus, encoder: Location, max_tokens: int, out: Location) -> None:
    from docsieve.encoder.onnx_encoder import measure_ranges

    texts = corpus.texts("train", sample_rows(corpus.rows("train"), _RANGE_TEXTS))
    write_arrays(out, measure_ranges(encoder, TokenLists.of(Tokenizer(encoder, max_tokens).ids(texts))))


def _start_reading(
    corpus: Corpus, encoder: Location, heads_file: Location, ranges: Location | None, settings: Settings
) -> Callable[[tuple[np.ndarray, Location]], None]:
    from docsieve.encoder.runtimes import load_encoder

    runtime = load_encoder(encoder, read_arrays(ranges), on_cpu=True) if ranges else load_encoder(encoder)
    tokenizer, heads = Tokenizer(encoder, settings.encoder.max_tokens), Heads.read(heads_file)
    layers = heads.layers.tolist() if is_bert(encoder) else [heads.depth]
    sizes = [*(size for size in _PREFIXES if size < tokenizer.max_tokens), tokenizer.max_tokens]

    def read(texts: pa.Array) -> dict[str, np.ndarray]:
        tokens, found = TokenLists.of(tokenizer.ids(texts)), {}
        vectors: dict[int, np.ndarray] = {}
        reader, shorter = runtime.reader(tokens, settings.encoder.pooling), 0
        for size in sizes:
            rows = np.flatnonzero(tokens.lengths > shorter)  # The others' prefixes are what they were.
            for layer in layers:
                if len(rows):
                    fresh = reader(rows, size, layer)
                    vectors.setdefault(layer, fresh)[rows] = fresh
                found[f"{size} {layer}"] = heads.logits(layer, vectors[layer])
            shorter = size
        del found[f"{sizes[-1]} {heads.depth}"]  # All of the encoder's work, and so no shortcut.
        return {**found, "vectors": vectors[heads.depth], "tokens": tokens.lengths}

    def write(item: tuple[np.ndarray, Location]) -> None:
        texts = corpus.texts("validation", item[0])
        pieces = [read(texts[start : start + 128]) for start in range(0, len(texts), 128)]  # Bounds the kept states.
        write_arrays(item[1], {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]})

    return write
