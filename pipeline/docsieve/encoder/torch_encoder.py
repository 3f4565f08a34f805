"""An encoder's runtime in PyTorch: for a GPU, and for architectures that `Bert` does not describe."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch

from docsieve.encoder.bert import is_bert, layers_name
from docsieve.encoder.tokens import Pooling, TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.encoder.usage import Usage
from docsieve.store.location import Location


class TorchEncoder:
    """Any encoder, on any device, through transformers. An exit starts again from the first layer."""

    threaded = True

    def __init__(self, folder: Location, *, half: bool = False) -> None:
        whole = Encoder(folder)
        if half and whole.device.type == "cuda":
            whole.to(torch.float16)
        self._mean_exits = Usage.read(folder).mean_exits
        self.depth, self._encoders = whole.depth, {whole.depth: whole}
        shared = {id(tensor): tensor for tensor in (*whole.parameters(), *whole.buffers())}
        for depth in range(1, whole.depth if is_bert(folder) else 0):
            first = self._encoders[depth] = deepcopy(whole, shared | {id(folder): folder})
            del first.model.get_submodule(layers_name(folder))[depth:]

    def reader(self, tokens: TokenLists, pooling: Pooling) -> Callable[[np.ndarray, int | None, int], np.ndarray]:
        def read(rows: np.ndarray, size: int | None, layers: int) -> np.ndarray:
            own = "mean" if self._mean_exits and layers < self.depth else pooling
            return self._encoders[layers].encode(tokens.take(rows).prefixes(size), own)

        return read
