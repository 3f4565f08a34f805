"""How well a frozen encoder separates the classes: a linear probe, cross-validated on some training texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import ndtr

from docsieve.corpus.shards import Corpus, truth_matrix
from docsieve.encoder.bert import is_bert
from docsieve.encoder.onnx_encoder import measure_ranges
from docsieve.encoder.runtimes import encode, load_encoder
from docsieve.encoder.tokens import Pooling, Tokenizer, TokenLists
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.training.run import Run

_RANGE_TEXTS = 16
_PENALTIES = np.geomspace(0.03, 10, 6)
_NEAR_TIE = 0.25  # Of the margins' standard deviation.


@dataclass(frozen=True)
class Reading:
    """What an encoder is given of a text."""

    max_tokens: int
    passages: int = 1


def probe(
    run: Run, title: str, encoder: Location, pooling: Pooling, rows: np.ndarray, readings: Sequence[Reading]
) -> np.ndarray:
    """[readings, rows]: the `held_out_scores` of those training rows. The first reading must be the shortest."""

    def build(folder: Location) -> None:
        run.map(title, partial(_probe, run.corpus, encoder, pooling, rows, readings), [folder / "scores"])

    read = [[reading.max_tokens, reading.passages] for reading in readings]
    inputs = [encoder.parent.name, pooling, run.corpus.key("train"), rows.tolist(), read]
    return read_arrays(run.cache.stage("encoder-probe", 1, inputs, build) / "scores")["scores"]


def held_out_scores(vectors: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each text, from 0 to 1, whether ridge regression on the others ranks its labels above all other classes.

    A near tie counts in part, which makes the mean less noisy than accuracy is. `truth` is [texts, classes] booleans.
    """
    found = []
    for predicted in leave_one_out(vectors, truth, _PENALTIES):
        # A text with no label, or with all of them, is compared with the midpoint.
        lowest_own = np.where(truth.any(axis=1), np.where(truth, predicted, np.inf).min(axis=1), 0.5)
        highest_other = np.where(truth.all(axis=1), 0.5, np.where(truth, -np.inf, predicted).max(axis=1))
        margins = lowest_own - highest_other
        found.append(ndtr(margins / (_NEAR_TIE * margins.std() + 1e-9)))
    return max(found, key=np.mean)


def leave_one_out(vectors: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> list[np.ndarray]:
    """For each penalty, in units of the vectors' total variance, what a fit to the other rows predicts for each row.

    That is y - (y - Hy) / (1 - diag H) with H the hat matrix, so one decomposition serves every row and penalty.
    """
    centred, spread = vectors - vectors.mean(axis=0, dtype=np.float64), targets - targets.mean(axis=0)
    axes, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    predictions = []
    for penalty in penalties * max((sizes**2).sum() / len(vectors), 1e-12):
        kept = sizes**2 / (sizes**2 + penalty)
        residuals = spread - axes @ (kept[:, None] * (axes.T @ spread))
        leverage = axes**2 @ kept + 1 / len(vectors)
        predictions.append(targets - residuals / (1 - leverage)[:, None])
    return predictions


def _probe(
    corpus: Corpus, encoder: Location, pooling: Pooling, rows: np.ndarray, readings: Sequence[Reading], out: Location
) -> None:
    texts, truth = corpus.texts("train", rows), truth_matrix(corpus.classes("train")[rows], len(corpus.labels))

    def tokenise(reading: Reading, chosen: pa.Array) -> TokenLists:
        return TokenLists.of(Tokenizer(encoder, reading.max_tokens, passages=reading.passages).ids(chosen))

    tokens = tokenise(readings[0], texts)
    spread = np.linspace(0, len(rows) - 1, _RANGE_TEXTS, dtype=int)
    ranges = measure_ranges(encoder, tokens.take(spread)) if is_bert(encoder) else None
    runtime = load_encoder(encoder, ranges, on_cpu=True)
    vectors = encode(runtime, tokens, pooling)
    scores = [held_out_scores(vectors, truth)]
    cut = np.flatnonzero(tokens.lengths == tokens.lengths.max())  # Every reading has all of any other text.
    for reading in readings[1:]:
        vectors[cut] = encode(runtime, tokenise(reading, texts.take(cut)), pooling)
        scores.append(held_out_scores(vectors, truth))
    write_arrays(out, {"scores": np.stack(scores)})
