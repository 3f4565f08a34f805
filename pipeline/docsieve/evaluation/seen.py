"""Fingerprints of the texts that a model has learned from, so that it is not scored on them.

Whoever has the model can test a guess against them, so what would be worth guessing is taken out first: addresses, and
every word with a digit in it. Texts that differ only in those have one fingerprint.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus.cleaning import without_markup
from docsieve.corpus.shards import Corpus
from docsieve.corpus.splits import hash_keys
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.cache import Cache
from docsieve.store.location import Location

SEEN_FILE = "seen.safetensors"

_SECRET = r"[!-~]*(@|://|\pN)([!-~]|\pN)*"
_TEMPLATE_TEXTS = 8
_BUCKETS_PER_TEXT = 8
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(texts: pa.Array) -> np.ndarray:
    """Equal for texts that differ only in markup, case, spacing, numbers and addresses."""
    return _masked_hashes(without_markup(texts))


@dataclass(frozen=True)
class SeenTexts:
    """A set of 32-bit codes, one for each fingerprint.

    Many texts with one fingerprint are a template, such as "order 123 is late", and new texts will follow it too. Each
    of those gets a code from one of a few buckets, so that a new one is taken for seen one time in eight. A guessed
    number is confirmed just as often, whether or not it is right.
    """

    codes: np.ndarray
    templates: np.ndarray
    """The code of each template's fingerprint, in order."""
    buckets: np.ndarray
    """How many each template has."""

    @classmethod
    def of(cls, prints: np.ndarray, hashes: np.ndarray) -> SeenTexts:
        """From each text's fingerprint, and the hash of the whole text."""
        distinct = np.unique(hashes, return_index=True)[1]
        codes, counts = np.unique(_shortened(prints[distinct]), return_counts=True)
        common = counts >= _TEMPLATE_TEXTS
        templates, buckets = codes[common], _BUCKETS_PER_TEXT * counts[common]
        return cls(np.unique(_codes(prints, hashes, templates, buckets)), templates, buckets)

    @classmethod
    def read(cls, folder: Location) -> SeenTexts | None:
        """From a model's weights folder. None for a model that was saved before fingerprints were."""
        return cls(**read_arrays(folder / SEEN_FILE)) if (folder / SEEN_FILE).exists() else None

    def contains(self, texts: pa.Array) -> np.ndarray:
        texts = without_markup(texts)
        codes = _codes(_masked_hashes(texts), hash_keys(texts.to_pylist()), self.templates, self.buckets)
        return np.searchsorted(self.codes, codes) < np.searchsorted(self.codes, codes, "right")


def write_seen(cache: Cache, corpus: Corpus) -> Location:
    """The file that a model of this corpus keeps as `SEEN_FILE`."""
    splits = ("train", "validation")

    def build(folder: Location) -> None:
        prints = np.concatenate([_masked_hashes(shard.texts()) for split in splits for shard in corpus.shards[split]])
        hashes = np.array([key for split in splits for key in corpus.column(split, "hash")])
        write_arrays(folder / SEEN_FILE, vars(SeenTexts.of(prints, hashes)))

    return cache.stage("seen", 1, corpus.text_key(*splits), build) / SEEN_FILE


def _masked_hashes(texts: pa.Array) -> np.ndarray:
    masked = pc.replace_substring_regex(texts, _SECRET, "#")
    return (hash_keys(masked.to_pylist()) * 2**53).astype(np.uint64)


def _codes(prints: np.ndarray, hashes: np.ndarray, templates: np.ndarray, buckets: np.ndarray) -> np.ndarray:
    short = _shortened(prints)
    places = np.searchsorted(templates, short)
    counts = np.where(places < np.searchsorted(templates, short, "right"), np.append(buckets, 0)[places], 0)
    return _shortened(prints + (hashes * counts).astype(np.uint64))


def _shortened(numbers: np.ndarray) -> np.ndarray:
    return (numbers * _ODD >> np.uint64(32)).astype(np.uint32)
