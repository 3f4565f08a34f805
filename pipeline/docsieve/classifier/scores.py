"""What a network says about a batch of texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import softmax


@dataclass(frozen=True)
class Scores:
    logits: np.ndarray
    """[texts, classes]."""
    words: np.ndarray
    """How many words each text has."""
    unknown_words: np.ndarray
    """How many of those are outside the vocabulary."""

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(
            np.concatenate([part.logits for part in parts]),
            np.concatenate([part.words for part in parts]),
            np.concatenate([part.unknown_words for part in parts]),
        )


def mix(fusion: Sequence[float], logits: Sequence[np.ndarray]) -> np.ndarray:
    """The model's class probabilities, from the network's logits and those of any word evidence."""
    return softmax(np.tensordot(fusion, np.stack(logits), axes=1), axis=1)


def answers(probabilities: np.ndarray, scores: Scores, labels: Sequence[str]) -> pa.Table:
    return pa.table(
        {
            "label": pa.array(labels, pa.string()).take(probabilities.argmax(axis=1)),
            "confidence": probabilities.max(axis=1).astype(np.float32),
            "words": scores.words.astype(np.int32),
            "unknown_words": scores.unknown_words.astype(np.int32),
        }
    )
