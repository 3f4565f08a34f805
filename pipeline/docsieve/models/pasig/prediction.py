"""A saved PaSIG or PaSIG-S: one encoder pass, and one sparse row product for each text and layer."""

import numpy as np
from scipy.sparse import csr_array

from docsieve.install import require_full_install
from docsieve.models.pasig.graph import edges_into_texts
from docsieve.models.pasig.inference import CachedPaSIG, PasigDescription
from docsieve.models.pasig.mean_vectors import MeanVectors
from docsieve.models.sources import VOCABULARY_FILE, Batch, Cost, Description, Files
from docsieve.text.vocabulary import Vocabulary

NETWORK_FILE, WORD_VECTORS_FILE = "network.safetensors", "word_vectors.safetensors"


class SavedPasig:
    cost = Cost()

    def __init__(self, files: Files, description: Description) -> None:
        self._own = own = PasigDescription.model_validate(description.network)
        self._vocabulary = Vocabulary.read(files[VOCABULARY_FILE])
        self._network = CachedPaSIG.read(files[NETWORK_FILE], own)
        self._means = None if description.encoder else MeanVectors(self._vocabulary, files[WORD_VECTORS_FILE])
        self._similar, self.threaded = None, bool(own.similar_texts)
        if own.similar_texts:
            require_full_install("A model with text edges")
            from docsieve.models.pasig.text_edges.prediction import SimilarTexts

            self._similar = SimilarTexts(files, own.similar_texts, own.similar_tokens)

    def logits(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        return self._network.states(*self._inputs(batch, rows))

    def embed(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """What enters the last layer. Its output, the logits, would put two classes on a line."""
        states = self._network.states(*self._inputs(batch, rows), depth=self._own.depth - 1)
        return np.maximum(states, 0) if self._own.depth > 1 else states

    def _inputs(self, batch: Batch, rows: np.ndarray) -> tuple[np.ndarray, csr_array]:
        words = batch.network_words.take(rows)
        features = self._means(words) if self._means else batch.vectors(rows, self.cost)
        similar = self._similar(batch.take(rows)) if self._similar else None
        return features, edges_into_texts(
            self._vocabulary, self._vocabulary.counts(words), self._own.has_edges, similar
        )


load = SavedPasig
