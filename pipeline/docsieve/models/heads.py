"""The linear heads on an encoder: those that it was fine-tuned under, or a ridge regression on a frozen one."""

import numpy as np

from docsieve.corpus.shards import Corpus, pick_rows, sample_rows, truth_matrix
from docsieve.encoder.bert import encoder_size
from docsieve.encoder.heads import Heads
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location
from docsieve.training.run import Run

_PROBE_TEXTS = 20_000


def encoder_heads(run: Run, encoder: Location, text_vectors: Location) -> Location:
    """The file of its `Heads`."""
    if run.settings.finetune.enabled:
        return encoder.parent / "heads.safetensors"

    def build(folder: Location) -> None:
        _probe(run.corpus, encoder, text_vectors).write(folder / "heads")  # A second's work, which needs no worker.

    return run.cache.stage("probe", 1, [run.corpus.key("train"), text_vectors.name], build) / "heads"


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
