"""A saved PaSIG or PaSIG-S: one encoder pass and one sparse row product per text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.classifier.scores import Scores
from docsieve.config.settings import Settings
from docsieve.features.tokens import Tokenizer, TokenLists
from docsieve.features.vocabulary import Vocabulary
from docsieve.features.words import Splitter, split_words
from docsieve.graphs.text_graph import text_word_edges
from docsieve.models.pasig_inference import CachedPaSIG
from docsieve.store.location import Location


class PasigScorer:
    def __init__(self, folder: Location, settings: Settings) -> None:
        from docsieve.features.encoder import Encoder  # `graph_scores` alone does not need transformers.

        self._settings = settings
        self._tokenizer = Tokenizer(folder / "encoder", settings.encoder.max_tokens)
        self._encoder = Encoder(folder / "encoder")
        self._split = self._tokenizer.split if settings.words.nodes == "tokens" else split_words
        self._vocabulary = Vocabulary.read(folder / "vocabulary.parquet")
        self._network = CachedPaSIG.read(folder / "network.safetensors", settings)

    def __call__(self, texts: pa.Array) -> Scores:
        features = self._encoder.encode(TokenLists.of(self._tokenizer.ids(texts)), self._settings.encoder.pooling)
        return graph_scores(self._network, self._vocabulary, self._split, texts, features)


def graph_scores(
    network: CachedPaSIG, vocabulary: Vocabulary, split: Splitter, texts: pa.Array, features: np.ndarray
) -> Scores:
    """For texts that have been encoded."""
    lists = split(texts)
    counts = vocabulary.counts(lists)
    words = np.asarray(pc.list_value_length(lists))
    logits = network.logits(features, text_word_edges(vocabulary, counts, network.settings.graph.enabled))
    return Scores(logits.numpy(), words, words - counts.sum(axis=1))
