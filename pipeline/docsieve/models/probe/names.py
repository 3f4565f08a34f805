"""The classes' names as one more example of each, where they are words and the labelled texts agree with them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from docsieve.models.probe.regression import unit_length

_SEPARATORS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"\b[^\W\d]{2,}\b")
# Agreement is how much nearer a text is to its own class's name than to the others, in standard deviations.
_USUAL_AGREEMENT, _PRIOR_TEXTS, _LEAST_AGREEMENT = 0.7, 4, 0.3


def name_texts(labels: Sequence[str]) -> list[str] | None:
    """The names as the encoder should read them. None if most are codes, such as `C01` or `3`."""
    texts = [" ".join(_SEPARATORS.sub(" ", label).split()) or label for label in labels]
    return texts if 2 * sum(bool(_WORD.search(text)) for text in texts) > len(texts) else None


@dataclass(frozen=True)
class Names:
    directions: np.ndarray
    """[classes, width]. They have a centre of their own, as a name differs from any text in being so short."""

    @classmethod
    def of(cls, vectors: np.ndarray) -> Names:
        vectors = unit_length(vectors)
        return cls(unit_length(vectors - vectors.mean(axis=0)))

    def agree_with(self, inputs: np.ndarray, truth: np.ndarray) -> bool:
        """For centred vectors and their [texts, classes] booleans. A few texts cannot overrule the names."""
        similarities = inputs @ self.directions.T
        similarities -= similarities.mean(axis=1, keepdims=True)
        if not truth.any():
            return True
        agreements = similarities[truth] / max(float(similarities.std()), 1e-6)
        prior = _PRIOR_TEXTS * _USUAL_AGREEMENT
        return bool((agreements.sum() + prior) / (len(agreements) + _PRIOR_TEXTS) > _LEAST_AGREEMENT)
