"""A saved PaSIG or PaSIG-S: one encoder pass and one sparse row product per text."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from docsieve.cascade.exits import HEADS_FILE, RANGES_FILE, Exit
from docsieve.config.settings import Settings
from docsieve.encoder.heads import Heads
from docsieve.encoder.runtimes import load_encoder
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.models.pasig.graph import edges_into_texts
from docsieve.models.pasig.inference import CachedPaSIG
from docsieve.models.pasig.mean_vectors import MeanVectors
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Splitter, split_words


class PasigScorer:
    def __init__(self, folder: Location, settings: Settings, *, int8: bool = False) -> None:
        self.vocabulary = Vocabulary.read(folder / "vocabulary.parquet")
        self.split: Splitter = split_words
        self.threaded = True
        self._network = CachedPaSIG.read(folder / "network.safetensors", settings)
        self._pooling = settings.encoder.pooling
        self._heads = Heads.read(folder / HEADS_FILE) if (folder / HEADS_FILE).exists() else None
        self._means = self._similar = None
        if settings.words.vectors:
            self._means = MeanVectors(self.vocabulary, folder / "word_vectors.safetensors")
        else:
            self._tokenizer = Tokenizer(folder / "encoder", settings.encoder.max_tokens)
            self._encoder = load_encoder(folder / "encoder", read_arrays(folder / RANGES_FILE) if int8 else None)
            self.threaded = self._encoder.threaded or settings.uses_text_edges
            if settings.words.nodes == "tokens":
                self.split = self._tokenizer.split
        if settings.uses_text_edges:
            from docsieve.models.pasig.text_edges.prediction import SimilarTexts

            self._similar = SimilarTexts(folder / "text_edges", settings)

    def reader(self, texts: pa.Array, lists: pa.Array) -> Callable[[np.ndarray, Exit | None], list[np.ndarray]]:
        if not self._means:
            encode = self._encoder.reader(TokenLists.of(self._tokenizer.ids(texts)), self._pooling)

        def read(rows: np.ndarray, stop: Exit | None) -> list[np.ndarray]:
            heads = self._heads
            if stop and heads:
                return [heads.logits(stop.layers, encode(rows, stop.tokens, stop.layers))]
            features = self._means(texts.take(rows)) if self._means else encode(rows, None, self._encoder.depth)
            similar = self._similar(texts.take(rows)) if self._similar else None
            logits = graph_logits(self._network, self.vocabulary, lists.take(rows), features, similar)
            return [logits, heads.logits(heads.depth, features)] if heads else [logits]

        return read


def graph_logits(
    network: CachedPaSIG,
    vocabulary: Vocabulary,
    lists: pa.Array,
    features: np.ndarray,
    similar: csr_array | None = None,
) -> np.ndarray:
    """For texts that have been split, encoded and, if there are text-text edges, joined to `similar` training texts."""
    edges = edges_into_texts(vocabulary, vocabulary.counts(lists), network.settings.graph.enabled, similar)
    return network.logits(features, edges).numpy()
