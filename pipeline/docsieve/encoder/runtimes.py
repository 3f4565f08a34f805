"""The runtime that a saved encoder gets on this machine."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Protocol

import numpy as np
import torch

from docsieve.encoder.bert import is_bert, layers_name
from docsieve.encoder.tokens import Pooling, TokenLists
from docsieve.store.location import Location
from docsieve.training.device import best_device

Reader = Callable[[np.ndarray, int | None, int], np.ndarray]
"""From rows, a number of first tokens (None for all) and a number of layers to those texts' pooled vectors."""


class Runtime(Protocol):
    depth: int
    threaded: bool
    """Whether one call uses all the hardware. If not, several threads should call it."""

    def reader(self, tokens: TokenLists, pooling: Pooling) -> Reader: ...


def load_encoder(folder: Location, ranges: Mapping[str, np.ndarray] | None = None, *, on_cpu: bool = False) -> Runtime:
    """With `ranges`, at reduced precision: int8 on a CPU, and fp16 on a GPU."""
    if (on_cpu or best_device().type == "cpu") and is_bert(folder):
        from docsieve.encoder.onnx_encoder import OnnxEncoder

        return OnnxEncoder(folder, ranges)
    return TorchEncoder(folder, half=ranges is not None)


class TorchEncoder:
    """Any encoder, on any device, through transformers. An exit starts again from the first layer."""

    threaded = True

    def __init__(self, folder: Location, *, half: bool = False) -> None:
        from docsieve.encoder.torch_model import Encoder

        whole = Encoder(folder)
        if half and whole.device.type == "cuda":
            whole.to(torch.float16)
        self.depth, self._encoders = whole.depth, {whole.depth: whole}
        shared = {id(tensor): tensor for tensor in (*whole.parameters(), *whole.buffers())}
        for depth in range(1, whole.depth if is_bert(folder) else 0):
            first = self._encoders[depth] = deepcopy(whole, shared | {id(folder): folder})
            del first.model.get_submodule(layers_name(folder))[depth:]

    def reader(self, tokens: TokenLists, pooling: Pooling) -> Reader:
        def read(rows: np.ndarray, size: int | None, layers: int) -> np.ndarray:
            return self._encoders[layers].encode(tokens.take(rows).prefixes(size), pooling)

        return read
