"""The part of a saved PaSIG that joins a new text to training texts, of which it holds only the vectors."""

import pyarrow as pa
from scipy.sparse import csr_array

from docsieve.config.settings import Settings
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.models.pasig.text_edges.index import TextIndex
from docsieve.store.location import Location


class SimilarTexts:
    def __init__(self, folder: Location, settings: Settings) -> None:
        self._tokenizer = Tokenizer(folder / "encoder", settings.encoder.max_tokens)
        self._encoder = Encoder(folder / "encoder")
        self._index = TextIndex.read(folder / "index.safetensors", settings.text_edges.neighbours)
        self._weight: float = (folder / "weight.json").read_json()

    def __call__(self, texts: pa.Array) -> csr_array:
        """The paper's F [texts, training texts]."""
        vectors = self._encoder.encode(TokenLists.of(self._tokenizer.ids(texts)), "mean")
        return self._weight * self._index.cosines(vectors)
