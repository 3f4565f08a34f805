"""A saved PaSIG or PaSIG-S: one encoder pass and one sparse row product per text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from docsieve.classifier.scores import Scores
from docsieve.config.settings import Settings
from docsieve.features.mean_vectors import MeanVectors
from docsieve.features.tokens import Tokenizer, TokenLists
from docsieve.features.vocabulary import Vocabulary
from docsieve.features.words import Splitter, split_words
from docsieve.graphs.text_graph import edges_into_texts
from docsieve.models.pasig_inference import CachedPaSIG
from docsieve.store.location import Location


class PasigScorer:
    def __init__(self, folder: Location, settings: Settings) -> None:
        self._vocabulary = Vocabulary.read(folder / "vocabulary.parquet")
        self._network = CachedPaSIG.read(folder / "network.safetensors", settings)
        self._features: MeanVectors | _EncoderVectors
        self._split: Splitter = split_words
        if settings.words.vectors:
            self._features = MeanVectors(self._vocabulary, folder / "word_vectors.safetensors")
        else:
            self._features = _EncoderVectors(folder / "encoder", settings)
            if settings.words.nodes == "tokens":
                self._split = self._features.tokenizer.split
        self._similar = None
        if settings.uses_text_edges:
            from docsieve.classifier.text_edges import SimilarTexts

            self._similar = SimilarTexts(folder / "text_edges", settings)

    def __call__(self, texts: pa.Array) -> Scores:
        similar = self._similar(texts) if self._similar else None
        return graph_scores(self._network, self._vocabulary, self._split, texts, self._features(texts), similar)


class _EncoderVectors:
    def __init__(self, folder: Location, settings: Settings) -> None:
        from docsieve.features.encoder import Encoder  # Nothing else here needs transformers.

        self.tokenizer = Tokenizer(folder, settings.encoder.max_tokens)
        self._encoder, self._pooling = Encoder(folder), settings.encoder.pooling

    def __call__(self, texts: pa.Array) -> np.ndarray:
        return self._encoder.encode(TokenLists.of(self.tokenizer.ids(texts)), self._pooling)


def graph_scores(
    network: CachedPaSIG,
    vocabulary: Vocabulary,
    split: Splitter,
    texts: pa.Array,
    features: np.ndarray,
    similar: csr_array | None = None,
) -> Scores:
    """For texts that have been encoded and, if there are text-text edges, joined to `similar` training texts."""
    lists = split(texts)
    counts = vocabulary.counts(lists)
    words = np.asarray(pc.list_value_length(lists))
    logits = network.logits(features, edges_into_texts(vocabulary, counts, network.settings.graph.enabled, similar))
    return Scores(logits.numpy(), words, words - counts.sum(axis=1))
