"""A saved IIGAT: each text's graph is built and read on its own, with no encoder and no file of word vectors."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from docsieve.cascade.exits import Exit
from docsieve.config.settings import Settings
from docsieve.models.iigat.batches import GraphBatch, graph_batches
from docsieve.models.iigat.graph import build_graphs
from docsieve.models.iigat.network import Iigat
from docsieve.models.iigat.pairs import WordPairs
from docsieve.models.iigat.words import Lexicon
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Splitter, split_words
from docsieve.training.device import best_device


def write_network(file: Location, network: Iigat, projected_words: np.ndarray, pairs: WordPairs) -> None:
    weights = {name: weight.cpu().numpy() for name, weight in network.state_dict().items()}
    write_arrays(file, {**weights, "words": projected_words, "pairs": pairs.keys})


class IigatScorer:
    """Reads `vocabulary.parquet`, `lexicon.json` and `network.safetensors` in a folder."""

    def __init__(self, folder: Location, settings: Settings) -> None:
        self._device = best_device()
        self.threaded = True
        self.split: Splitter = split_words  # Words are counted as for every other model, and over the whole text.
        self.vocabulary = Vocabulary.read(folder / "vocabulary.parquet")
        self._lexicon = Lexicon.read(folder / "lexicon.json", settings.iigat)
        arrays = read_arrays(folder / "network.safetensors")
        self._pairs = WordPairs(settings.iigat.window, arrays.pop("pairs"))
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        self._words = weights.pop("words").to(self._device)
        width, classes = weights["layers.0.w"].shape[1], len(weights["head.bias"])
        self._network = Iigat(settings.iigat, width, torch.zeros(len(self._pairs)), classes)
        self._network.load_state_dict(weights)
        self._network.to(self._device).eval()

    def logits(self, texts: pa.Array) -> np.ndarray:
        return self._apply(self._network, texts)

    def reader(self, texts: pa.Array, lists: pa.Array) -> Callable[[np.ndarray, Exit | None], list[np.ndarray]]:
        """IIGAT has no exit but the words."""
        return lambda rows, _: [self.logits(texts.take(rows))]

    def vectors(self, texts: pa.Array) -> np.ndarray:
        """Each text's readout, Eq. 9."""
        return self._apply(self._network.embed, texts)

    @torch.no_grad()
    def _apply(self, network: Callable[[Tensor, GraphBatch], Tensor], texts: pa.Array) -> np.ndarray:
        graphs = self._pairs.with_rows(build_graphs(self._lexicon.ids(texts), self._pairs.window))
        batches = graph_batches(graphs, self._device)
        return torch.cat([network(self._words[batch.words].float(), batch) for _, batch in batches]).cpu().numpy()
