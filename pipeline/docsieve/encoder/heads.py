"""Linear classifiers on the encoder's pooled layers. The last is "the encoder alone"; the others are early exits."""

from dataclasses import dataclass

import numpy as np

from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location


def exit_layers(depth: int) -> tuple[int, ...]:
    """Counted from 1. An exit after two thirds of the layers would save too little."""
    return tuple(sorted({max(round(depth * sixths / 6), 1) for sixths in (1, 2, 3, 4, 6)}))


@dataclass(frozen=True)
class Heads:
    layers: np.ndarray
    weights: np.ndarray
    """[layers, width, classes]."""
    biases: np.ndarray

    @property
    def depth(self) -> int:
        return int(self.layers[-1])

    def logits(self, layer: int, vectors: np.ndarray) -> np.ndarray:
        head = self.layers.tolist().index(layer)
        return vectors @ self.weights[head] + self.biases[head]

    def write(self, file: Location) -> None:
        write_arrays(file, {name: np.ascontiguousarray(array) for name, array in vars(self).items()})

    @classmethod
    def read(cls, file: Location) -> Heads:
        return cls(**read_arrays(file))
