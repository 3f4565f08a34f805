"""A saved n-gram model as a source of logits."""

from dataclasses import dataclass

import numpy as np

from docsieve.models.ngrams.model import NgramModel
from docsieve.models.sources import Batch, Cost
from docsieve.store.location import Location


@dataclass(frozen=True)
class NgramSource:
    folder: Location
    model: NgramModel
    cost = Cost(0, 0)

    @classmethod
    def read(cls, folder: Location) -> NgramSource:
        return cls(folder, NgramModel.read(folder))

    def logits(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        return self.model.logits(batch.words.take(rows))
