"""Refusing, before any long stage, a corpus whose whole graph will not fit in memory."""

from contextlib import suppress
from pathlib import Path

import psutil

from docsieve.config.settings import Settings
from docsieve.encoder.bert import encoder_size
from docsieve.encoder.pretrained import pretrained
from docsieve.engine.choice import RayOnDemand
from docsieve.errors import DocsieveError
from docsieve.text.vocabulary import word_occurrences
from docsieve.text.words import split_words
from docsieve.training.run import Run

_LIBRARIES = 0.6e9
_ALWAYS_FITS = 2e9  # Below this there is no need to start Ray to ask.
_STATIC_WIDTH = 300
_SAMPLE = 2000


def refuse_too_large(run: Run) -> None:
    if run.settings.model == "pasig-s":
        return
    needed = whole_graph_bytes(run.settings, run.corpus.rows("train"), _edges_per_text(run), _width(run))
    if needed < _ALWAYS_FITS:
        return
    room = run.engine.started.training_memory() if isinstance(run.engine, RayOnDemand) else _own_memory()
    if needed > room:
        raise DocsieveError(
            f"PaSIG trains on the whole graph, which for {run.corpus.rows('train'):,} texts needs about "
            f"{needed / 1e9:.1f} GB, and a worker can have {room / 1e9:.1f} GB. "
            "Use PaSIG-S, which samples the graph: --model pasig-s."
        )


def whole_graph_bytes(settings: Settings, texts: int, edges_per_text: float, width: int) -> float:
    """The training process's peak. `benchmarks/scale.py --model pasig` sets this beside the measured one."""
    gnn = settings.gnn
    nodes = texts + min(settings.words.max_words, texts * edges_per_text / settings.words.min_count)
    vectors = 14 * width  # In fp16 once, and in fp32 as inputs, aggregated inputs and validation's inputs.
    activations = 40 * gnn.hidden * (gnn.depth - 1)  # About ten fp32 tensors a layer, with their gradients.
    edges = 2 * texts * edges_per_text * 16 * (gnn.depth + 1)  # Each layer stores its own, both ways round.
    return _LIBRARIES + nodes * (vectors + activations) + edges


def _edges_per_text(run: Run) -> float:
    texts = run.corpus.shards["train"][0].texts()[:_SAMPLE]
    return len(word_occurrences(split_words(texts))) / len(texts)


def _width(run: Run) -> int:
    if run.settings.words.vectors:
        return _STATIC_WIDTH
    return encoder_size(pretrained(run.cache, run.settings.encoder.name))[0]


def _own_memory() -> float:
    with suppress(OSError, ValueError):  # A container's limit, where there is one.
        return min(psutil.virtual_memory().total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return psutil.virtual_memory().total
