"""PaSIG's text-text edges: each text receives from its most similar training texts (G and F in Eq. 21 and 22)."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location

# A text's vector changes with its batch by rounding, which could swap its last neighbour for the runner-up. So an
# edge fades to nothing as its length comes this close to the runner-up's, and such a swap changes next to nothing.
_FADE = 1e-4


class TextIndex:
    """The training texts' sentence vectors. The search is exact."""

    def __init__(self, vectors: np.ndarray, neighbours: int) -> None:
        self._texts, self._neighbours = len(vectors), neighbours
        self._search = NearestNeighbors(algorithm="brute").fit(normalize(vectors.astype(np.float32)))

    @classmethod
    def read(cls, file: Location, neighbours: int) -> TextIndex:
        return cls(read_arrays(file)["vectors"], neighbours)

    def cosines(self, vectors: np.ndarray, own: np.ndarray | None = None) -> csr_array:
        """[texts, training texts], for each text's nearest if positive. A training text leaves out its `own` row."""
        count = self._neighbours
        distances, nearest = self._search.kneighbors(normalize(vectors), min(count + 2, self._texts))
        if own is not None:
            distances[nearest == own[:, None]] = np.inf
        runner_up = np.sort(distances)[:, count, None] if distances.shape[1] > count else np.inf
        fade = ((np.minimum(runner_up, 2) - distances) / _FADE).clip(0, 1)  # Unit vectors are at most 2 apart.
        weights = (fade * (1 - distances**2 / 2).clip(min=0)).astype(np.float32)
        rows, ranks = weights.nonzero()
        ends = rows.astype(np.int32), nearest[rows, ranks].astype(np.int32)
        return csr_array((weights[rows, ranks], ends), shape=(len(vectors), self._texts))
