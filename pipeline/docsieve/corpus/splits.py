"""Which labels are one class, and how a missing split is cut."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from docsieve.config.splits import SplitSettings
from docsieve.errors import DocsieveError

SPLITS = ("train", "validation", "test")
MAX_CLASSES = 2_000


def label_key(label: str) -> str:
    """Equal for labels that differ only in case, outer spaces or Unicode form."""
    return unicodedata.normalize("NFC", label).strip().casefold()


def hash_keys(keys: Iterable[str]) -> np.ndarray:
    """A number in [0, 1) for each text or group, whatever its case and spacing."""
    digests = (hashlib.blake2b(" ".join(key.casefold().split()).encode(), digest_size=8).digest() for key in keys)
    return (np.frombuffer(b"".join(digests), "<u8") >> 11) / 2.0**53


@dataclass(frozen=True)
class Cut:
    """Sends a training row to a split by its hash alone, so that new rows do not move old ones."""

    validation_below: float
    test_from: float
    rescued: tuple[float, ...] = ()
    """Hashes that stay in training because their class would otherwise have no training text."""

    @classmethod
    def plan(cls, hashes: np.ndarray, classes: np.ndarray, given: Collection[str], shares: SplitSettings) -> Cut:
        """`hashes` and `classes` have an entry for each label of each row."""
        validation_below = 0 if "validation" in given else shares.validation
        test_from = 1 if "test" in given else 1 - shares.test
        trained = classes[cls(validation_below, test_from).splits(hashes) == 0]
        rescued = tuple(float(hashes[classes == lacking].min()) for lacking in np.setdiff1d(classes, trained))
        return cls(validation_below, test_from, rescued)

    def splits(self, hashes: np.ndarray) -> np.ndarray:
        """Each row's position in `SPLITS`."""
        splits = np.select([hashes < self.validation_below, hashes >= self.test_from], [1, 2], 0)
        return np.where(np.isin(hashes, self.rescued), 0, splits)


def check_classes(sizes: np.ndarray, examples: list[str], column: str) -> None:
    """Refuse a label column that cannot be learned. `sizes` counts each class's rows."""
    shown = ", ".join(f'"{label[:40]}"' for label in examples[:3])
    fix = "Name the column of classes with --label-column."
    if not len(sizes):
        raise DocsieveError(f'No training row has both a text and a value in the column "{column}". {fix}')
    if len(sizes) == 1:
        raise DocsieveError(f'Every training row has {shown} in "{column}", and a classifier needs two classes. {fix}')
    if sizes.max() == 1 or (len(sizes) > 50 and (sizes == 1).sum() > 0.8 * sizes.sum()):
        raise DocsieveError(f'The column "{column}" has a different value on (nearly) every row: {shown}. {fix}')
    if len(sizes) > MAX_CLASSES:
        raise DocsieveError(f'The column "{column}" has {len(sizes):,} classes; the limit is {MAX_CLASSES:,}. {fix}')


def class_spellings(counts: Mapping[str, int]) -> list[list[str]]:
    """Each class's spellings, the most frequent first. That one names the class, and orders the classes."""
    classes: dict[str, Counter[str]] = {}
    for label in sorted(counts):
        classes.setdefault(label_key(label), Counter())[label] = counts[label]
    spellings = ([label for label, _ in tally.most_common()] for tally in classes.values())
    return sorted(spellings, key=lambda labels: label_key(labels[0]))
