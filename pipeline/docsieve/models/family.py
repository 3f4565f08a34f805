"""What a model family offers. `config/families.py` lists the families.

training.prepare(run) -> inputs                 the stages before its network, which a sweep's trials share
training.train(run, inputs) -> Trained
prediction.load(files, description) -> Network  which must import nothing that only training needs
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from docsieve.store.location import Location


@dataclass(frozen=True)
class Trained:
    """A family's part of a model, still in the cache. It has not seen the test split."""

    files: dict[str, Location]
    """By their names in the saved model. With `HEADS_FILE`, the encoder's head is a source too."""
    network: dict[str, Any] | None
    """What `load` needs to know, as JSON values. None for a family that has only the encoder's head."""
    histories: dict[str, Location] = field(default_factory=dict)
    """The `history.json` of each thing that was trained, by title."""
    vectors: Callable[[str], Location] | None = None
    """For a split, the folder with the encoder's vectors of each shard. None without an encoder."""
    words_are_tokens: bool = False
    has_exits: bool = False
    """Whether the encoder is most of its work, so that texts may stop partway through it."""
    out_of_fold: dict[str, np.ndarray] | None = None
    """From a family that learns from the validation rows too: each of its sources' logits for the training rows and
    then the validation rows, cross-validated over `corpus.folds(FOLDS)`."""
    diagnostics: Callable[[], dict[str, Any]] = dict
    """More fields for `metrics.json`. It is called once training is over, and may read the test split."""


FOLDS = 5
