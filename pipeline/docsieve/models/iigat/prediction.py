"""A saved IIGAT: each text's graph is built and read on its own, with no encoder and no file of word vectors."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from docsieve.models.iigat.batches import GraphBatch, graph_batches
from docsieve.models.iigat.graph import build_graphs
from docsieve.models.iigat.network import Iigat
from docsieve.models.iigat.pairs import WordPairs
from docsieve.models.iigat.settings import IigatDescription
from docsieve.models.iigat.words import Lexicon
from docsieve.models.sources import Batch, Cost, Description, Files
from docsieve.store.arrays import read_arrays
from docsieve.training.device import best_device


class SavedIigat:
    cost, threaded = Cost(), True

    def __init__(self, files: Files, description: Description) -> None:
        own, self._device = IigatDescription.model_validate(description.network), best_device()
        self._lexicon = Lexicon(files["lexicon.safetensors"], own, masked=description.word_rules.masked)
        arrays = read_arrays(files["network.safetensors"])
        self._pairs = WordPairs(own.window, arrays.pop("pairs"))
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        self._words = weights.pop("words").to(self._device)
        width, classes = weights["layers.0.w"].shape[1], len(weights["head.bias"])
        with torch.random.fork_rng(devices=[]):  # Loading a model leaves the caller's random numbers alone.
            self._network = Iigat(own, width, torch.zeros(len(self._pairs)), classes)
        self._network.load_state_dict(weights)
        self._network.to(self._device).eval()

    def logits(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        return self._apply(self._network, batch, rows)

    def embed(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """Each text's readout, Eq. 9."""
        return self._apply(self._network.embed, batch, rows)

    @torch.no_grad()
    def _apply(self, network: Callable[[Tensor, GraphBatch], Tensor], batch: Batch, rows: np.ndarray) -> np.ndarray:
        graphs = self._pairs.with_rows(build_graphs(self._lexicon.ids(batch.take(rows)), self._pairs.window))
        batches = graph_batches(graphs, self._device)
        return torch.cat([network(self._words[own.words].float(), own) for _, own in batches]).cpu().numpy()


load = SavedIigat
