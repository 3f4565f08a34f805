"""A BERT-like encoder on a CPU, layer by layer, so that a text which goes deeper goes on from where it stopped."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from docsieve.encoder.bert import Bert
from docsieve.encoder.tokens import Pooling, TokenLists
from docsieve.encoder.usage import Usage
from docsieve.store.location import Location

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_BATCH_TOKENS = 256  # What stays in a core's cache.
_PRODUCTS = 4

_Stopped = dict[int, tuple[int, np.ndarray]]
"""For a text's row, the last layer that it went through, and its [tokens, width] states there."""


class OnnxEncoder:
    threaded = False

    def __init__(self, folder: Location, ranges: Mapping[str, np.ndarray] | None = None) -> None:
        """In int8 when given what `measure_ranges` found, or else in fp32.

        The weights are read now, as the folder may not last. A layer is built when a text first reaches it.
        """
        self._bert, self._ranges = Bert.read(folder), ranges
        self._mean_exits = Usage.read(folder).mean_exits
        self.depth = len(self._bert.layers)
        self._sessions: dict[int, InferenceSession] = {}
        self._building = threading.Lock()

    def reader(self, tokens: TokenLists, pooling: Pooling) -> Callable[[np.ndarray, int | None, int], np.ndarray]:
        return partial(self._read, tokens, pooling, {})

    def _read(
        self, tokens: TokenLists, pooling: Pooling, stopped: _Stopped, rows: np.ndarray, size: int | None, layer: int
    ) -> np.ndarray:
        chosen = tokens.take(rows).prefixes(size)
        pooling = "mean" if self._mean_exits and layer < self.depth else pooling
        vectors = np.empty((len(rows), self._bert.tokens.shape[1]), np.float32)
        for batch, done in self._batches(chosen, rows, stopped, layer):
            if done:
                states = np.stack([stopped.pop(row)[1] for row in rows[batch].tolist()])
            else:
                states = _embed(self._bert, chosen, batch)
            bias = _bias_input(self._bert, states)
            for number in range(done, layer):
                (states,) = self._session(number).run(None, {"states": states, **bias})
            if size:  # An exit, which the text may well pass.
                stopped.update((row, (layer, own)) for row, own in zip(rows[batch].tolist(), states, strict=True))
            pooled = {"mean": states, "cls": states[:, :1], "inner": states[:, 1:-1]}[pooling]
            vectors[batch] = pooled.sum(axis=1) / max(pooled.shape[1], 1)
        return vectors

    def _session(self, layer: int) -> InferenceSession:
        if layer not in self._sessions:
            with self._building:
                if layer not in self._sessions:
                    from docsieve.encoder.onnx_layers import layer_session

                    ranges = [self._ranges[f"{layer}.{n}"] for n in range(_PRODUCTS)] if self._ranges else None
                    self._sessions[layer] = layer_session(self._bert, layer, ranges)
                    del self._bert.layers[layer]  # The session has its own copy.
        return self._sessions[layer]

    @staticmethod
    def _batches(
        chosen: TokenLists, rows: np.ndarray, stopped: _Stopped, layer: int
    ) -> Iterator[tuple[np.ndarray, int]]:
        """Positions of texts that have one length, and the number of layers that those have been through."""
        groups = defaultdict(list)
        for position, (row, length) in enumerate(zip(rows.tolist(), chosen.lengths.tolist(), strict=True)):
            done, states = stopped.get(row, (0, ()))
            groups[length, done if len(states) == length and done <= layer else 0].append(position)
        for (length, done), positions in groups.items():
            size = max(_BATCH_TOKENS // length, 1)
            for start in range(0, len(positions), size):
                yield np.array(positions[start : start + size]), done


def measure_ranges(folder: Location, tokens: TokenLists) -> dict[str, np.ndarray]:
    """The lowest, highest and mean value of each channel that enters a matrix product, over these texts."""
    from docsieve.encoder.onnx_layers import layer_session

    bert = Bert.read(folder)
    texts = [_embed(bert, tokens, np.array([row])) for row in range(len(tokens))]
    ranges = {}
    for layer in range(len(bert.layers)):
        session, extremes = layer_session(bert, layer, probed=True), []
        for row, states in enumerate(texts):
            texts[row], *inputs = session.run(None, {"states": states, **_bias_input(bert, states)})
            extremes.append([(values.min(axis=0), values.max(axis=0), values.mean(axis=0)) for (values,) in inputs])
        for number, found in enumerate(map(np.array, zip(*extremes, strict=True))):
            ranges[f"{layer}.{number}"] = np.stack(
                [found[:, 0].min(axis=0), found[:, 1].max(axis=0), found[:, 2].mean(0)]
            )
    return ranges


def _embed(bert: Bert, tokens: TokenLists, rows: np.ndarray) -> np.ndarray:
    ids, _ = tokens.padded(rows, 0)
    return bert.tokens[ids] + bert.positions[: ids.shape[1]]


def _bias_input(bert: Bert, states: np.ndarray) -> dict[str, np.ndarray]:
    bias = bert.attention_bias(states.shape[1])
    return {} if bias is None else {"bias": bias}
