"""Files of any size, as tasks of about one size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from docsieve.corpus.files import InputFile
from docsieve.corpus.reader import Part
from docsieve.engine.local import Engine, LocalEngine, gather
from docsieve.nightly.output import in_threads
from docsieve.nightly.setup import Setup
from docsieve.progress import progress

TASK_BYTES = 2 << 20
"""About a minute of text for a small encoder on one core."""
QUICK_TASK_BYTES = 32 << 20
"""About a second of text where no encoder runs."""
ENCODER_COST = 200
"""Roughly how many times longer a text takes with an encoder than without."""
_TASK_FILES = 256
_COMPRESSION_RATIO = 3
_MAX_STRIPES = 8
_READ_HERE_BYTES, _READ_HERE_FILES = 256 << 20, 10_000


@dataclass(frozen=True)
class Piece:
    """Of a part's batches, those whose position is `stripe` modulo `stripes`.

    A compressed file, or a row group, can be read only from its start. Reading costs less than classifying, so
    several workers each read all of it and classify their share.
    """

    part: Part
    size: float
    stripe: int = 0
    stripes: int = 1

    @property
    def is_whole_file(self) -> bool:
        return self.stripes == 1 and self.part.index == 0 and self.part.rows is None


def text_bytes(file: InputFile) -> int:
    """An estimate, from the listing."""
    return file.size * (_COMPRESSION_RATIO if file.compression or file.format == "parquet" else 1)


def task_bytes(setup: Setup) -> int:
    return QUICK_TASK_BYTES if setup.is_fastest else TASK_BYTES


def plan_tasks(files: Iterable[Sequence[Part]], most_bytes: int, *, parallel: bool) -> list[list[Piece]]:
    """Each item of `files` is all the parts of one file."""
    pieces = []
    for parts in files:
        size = text_bytes(parts[0].file) / len(parts)
        stripes = min(_MAX_STRIPES, math.ceil(size / (2 * most_bytes))) if parallel and size else 1
        pieces += [Piece(part, size / stripes, stripe, stripes) for part in parts for stripe in range(stripes)]
    return _bundles(pieces, [piece.size for piece in pieces], most_bytes)


def read_each[Item, Result](
    title: str, function: Callable[[Item], Result], items: Sequence[Item], files: Sequence[InputFile], engine: Engine
) -> list[Result]:
    """Call a function that reads each item's file and needs no model. Workers start only if they will save time."""
    if not items:
        return []
    sizes = list(map(text_bytes, files))
    if len(items) == 1 or (sum(sizes) < _READ_HERE_BYTES and len(items) < _READ_HERE_FILES):
        engine = LocalEngine()
    bundles = _bundles(items, sizes, QUICK_TASK_BYTES)
    with progress(title) as report:
        results = gather(engine.map(partial(in_threads, function), bundles), len(bundles), report)
    return [result for bundle in results for result in bundle]


def _bundles[Item](items: Sequence[Item], sizes: Sequence[float], most_bytes: int) -> list[list[Item]]:
    bundles: list[list[Item]] = []
    room = 0.0
    for item, size in zip(items, sizes, strict=True):
        if not bundles or size > room or len(bundles[-1]) == _TASK_FILES:
            bundles.append([])
            room = most_bytes
        bundles[-1].append(item)
        room -= size
    return bundles
