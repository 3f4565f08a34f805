"""The part of a saved PaSIG that joins a new text to training texts, of which it holds only the vectors."""

import pyarrow as pa
from scipy.sparse import csr_array

from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.models.pasig.text_edges.index import TextIndex
from docsieve.models.sources import Files


class SimilarTexts:
    def __init__(self, files: Files, neighbours: int, max_tokens: int) -> None:
        self._tokenizer = Tokenizer(files["text_edges/encoder"], max_tokens)
        self._encoder = Encoder(files["text_edges/encoder"])
        self._index = TextIndex.read(files["text_edges/index.safetensors"], neighbours)
        self._weight: float = files["text_edges/weight.json"].read_json()

    def __call__(self, texts: pa.Array) -> csr_array:
        """The paper's F [texts, training texts]."""
        vectors = self._encoder.encode(TokenLists.of(self._tokenizer.ids(texts)), "mean")
        return self._weight * self._index.cosines(vectors)
