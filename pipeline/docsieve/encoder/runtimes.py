"""The runtime that a saved encoder gets on this machine."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import pyarrow as pa

from docsieve.encoder.bert import is_bert
from docsieve.encoder.onnx_encoder import OnnxEncoder
from docsieve.encoder.tokens import Pooling, TokenLists
from docsieve.install import TORCH, has_libraries, require_full_install
from docsieve.store.location import Location

_GPU_DRIVERS = "/dev/nvidiactl", "/dev/dxg", "/dev/kfd"  # NVIDIA's, that of Windows under WSL, and AMD's.
_TOKENS_PER_PIECE = 4096

Reader = Callable[[np.ndarray, int | None, int], np.ndarray]
"""From rows, a number of first tokens (None for all) and a number of layers to those texts' pooled vectors."""


class Runtime(Protocol):
    depth: int
    threaded: bool
    """Whether one call uses all the hardware. If not, several threads should call it."""

    def reader(self, tokens: TokenLists, pooling: Pooling) -> Reader: ...


def load_encoder(folder: Location, ranges: Mapping[str, np.ndarray] | None = None, *, on_cpu: bool = False) -> Runtime:
    """With `ranges`, at reduced precision: int8 on a CPU, and fp16 on a GPU."""
    if is_bert(folder) and (on_cpu or not has_gpu()):
        return OnnxEncoder(folder, ranges)
    require_full_install("This model's encoder")
    from docsieve.encoder.torch_encoder import TorchEncoder

    return TorchEncoder(folder, half=ranges is not None)


def encode(runtime: Runtime, tokens: TokenLists, pooling: Pooling) -> np.ndarray:
    """[texts, width] from the last layer, on all of this process's cores."""
    read = runtime.reader(tokens, pooling)
    if runtime.threaded or not len(tokens):
        return read(np.arange(len(tokens)), None, runtime.depth)
    pieces = list(tokens.batches(np.arange(len(tokens)), _TOKENS_PER_PIECE))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        vectors = np.concatenate(list(pool.map(lambda rows: read(rows, None, runtime.depth), pieces)))
    return vectors[np.argsort(np.concatenate(pieces))]


def has_gpu() -> bool:
    """Whether PyTorch is installed and can use a GPU. Importing it takes seconds, so look for a driver first."""
    if not (any(map(os.path.exists, _GPU_DRIVERS)) and has_libraries(TORCH)):
        return False
    from docsieve.training.device import best_device

    return best_device().type == "cuda"
