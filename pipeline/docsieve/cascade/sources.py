"""The table of sources, and a model's sources by name."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from docsieve.config.families import FAMILIES
from docsieve.encoder.heads import Heads
from docsieve.models.ngrams.prediction import NgramSource
from docsieve.models.sources import (
    HEADS_FILE,
    NGRAMS_FOLDER,
    VOCABULARY_FILE,
    Batch,
    Cost,
    Description,
    Files,
    HeadSource,
    OwnEncoderSource,
    SavedEncoder,
    Source,
)
from docsieve.text.vocabulary import Vocabulary

WORDS, ENCODER, NETWORK = "words", "encoder", "network"
SPREAD, SPREAD_FILE = "spread", "spread.safetensors"
STUDENT_NGRAMS, STUDENT_ENCODER = "student-ngrams", "student-encoder"

SOURCES: dict[str, Callable[..., Source]] = {
    WORDS: lambda files, description: NgramSource.read(files[NGRAMS_FOLDER]),
    ENCODER: lambda files, description, *cost: HeadSource(Heads.read(files[HEADS_FILE]), Cost(*map(int, cost))),
    NETWORK: lambda files, description: FAMILIES[description.family].module("prediction").load(files, description),
    SPREAD: lambda files, description: HeadSource(Heads.read(files[SPREAD_FILE]), Cost()),
    STUDENT_NGRAMS: lambda files, description: NgramSource.read(files[STUDENT_NGRAMS]),
    STUDENT_ENCODER: lambda files, description: OwnEncoderSource(files, description, STUDENT_ENCODER),
}
"""How each kind of source loads. A source's name is its kind, and then any arguments, each after a space."""


def exit_name(tokens: int, layers: int) -> str:
    return f"{ENCODER} {tokens} {layers}"


class Sources:
    def __init__(
        self, files: Files, description: Description, names: Iterable[str], *, int8: bool = False, on_cpu: bool = False
    ) -> None:
        self._files, self._description = files, description
        self.encoder = SavedEncoder(files, description.encoder, int8, on_cpu) if description.encoder else None
        self.by_name = {name: SOURCES[name.split()[0]](files, description, *name.split()[1:]) for name in names}

    @cached_property
    def known_words(self) -> Vocabulary:
        folder, _, name = self._description.known_words.rpartition("/")
        for source in self.by_name.values():
            if folder and isinstance(source, NgramSource) and source.folder == self._files[folder]:
                return source.model.vocabulary
        return Vocabulary.read(self._files[folder] / name if folder else self._files[name])

    def batch(self, texts: pa.Array, vectors: np.ndarray | None = None) -> Batch:
        return Batch(texts, self._description, self.encoder, vectors)

    def count_words(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each text's number of words, and of those that the model does not know."""
        words = batch.network_words if self._description.known_words == VOCABULARY_FILE else batch.words
        return words.lengths, self.known_words.unknown(words)
