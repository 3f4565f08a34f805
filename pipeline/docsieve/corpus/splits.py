"""How a split that the data lacks is cut from the training rows, and how they are dealt into folds."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from docsieve.config.splits import SplitSettings

SPLITS = ("train", "validation", "test")
ALWAYS_TRAINING = 0.5
"""A key that no cut holds out."""
_TEST_SHARE = 0.1
_FEWEST_TEST_ROWS = 100  # The 95% interval of an accuracy on fewer is some 20 points wide.


def hash_keys(keys: Iterable[str]) -> np.ndarray:
    """A number in [0, 1) for each text or group, whatever its case, spacing and Unicode form.

    Leading apostrophes do not count either: a CSV file for a spreadsheet has one before what looks like a formula.
    """
    plain = (" ".join(unicodedata.normalize("NFC", key).lstrip("'").casefold().split()).encode() for key in keys)
    digests = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in plain)
    return (np.frombuffer(digests, "<u8") >> 11) / 2.0**53


@dataclass(frozen=True)
class Cut:
    """Sends a training row to a split by its group's key alone, so that new rows do not move old ones."""

    validation_below: float
    test_from: float

    @classmethod
    def plan(cls, rows: int, given: Collection[str], shares: SplitSettings) -> Cut:
        """For that many training rows, in data that has the `given` splits."""
        test = shares.test
        if test is None:
            test = _TEST_SHARE if _TEST_SHARE * rows >= _FEWEST_TEST_ROWS else 0
        return cls(0 if "validation" in given else shares.validation, 1 if "test" in given else 1 - test)

    def splits(self, keys: np.ndarray, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Each row's position in `SPLITS`. A class that would have no training text keeps one group there.

        `rows` and `classes` have an entry for each label of each row.
        """
        splits = np.select([keys < self.validation_below, keys >= self.test_from], [1, 2], 0)
        smallest = np.ones(classes.max(initial=0) + 1)
        np.minimum.at(smallest, classes, keys[rows])
        smallest[classes[splits[rows] == 0]] = 1
        return np.where(np.isin(keys, smallest), 0, splits)


def stratified_folds(classes: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """A fold for each row. A group stays whole, and goes to the fold with the fewest rows of its class so far."""
    _, first, members, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    folds = np.empty(len(sizes), np.int64)
    total, of_class, current = [0] * count, [0] * count, None
    for group in np.lexsort((-sizes, classes[first])).tolist():
        if (own := classes[first[group]]) != current:
            of_class, current = [0] * count, own
        folds[group] = fold = min(zip(of_class, total, range(count), strict=True))[2]
        of_class[fold] += int(sizes[group])
        total[fold] += int(sizes[group])
    return folds[members]
