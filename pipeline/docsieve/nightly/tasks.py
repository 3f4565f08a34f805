"""Files of any size, as tasks of about one size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from docsieve.corpus.files import InputFile
from docsieve.corpus.reader import Part

TASK_BYTES = 2 << 20
"""About a minute of text for a small encoder on one core."""
_TASK_FILES = 256
_COMPRESSION_RATIO = 3
_MAX_STRIPES = 8


@dataclass(frozen=True)
class Piece:
    """Of a part's batches, those whose position is `stripe` modulo `stripes`.

    A compressed file, or a row group, can be read only from its start. Reading costs far less than classifying, so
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


def plan_tasks(files: Iterable[Sequence[Part]], *, parallel: bool) -> list[list[Piece]]:
    """Each item of `files` is all the parts of one file."""
    tasks: list[list[Piece]] = []
    room = 0.0
    for parts in files:
        size = text_bytes(parts[0].file) / len(parts)
        stripes = min(_MAX_STRIPES, math.ceil(size / (2 * TASK_BYTES))) if parallel and size else 1
        for piece in (Piece(part, size / stripes, stripe, stripes) for part in parts for stripe in range(stripes)):
            if not tasks or piece.size > room or len(tasks[-1]) == _TASK_FILES:
                tasks.append([])
                room = TASK_BYTES
            tasks[-1].append(piece)
            room -= piece.size
    return tasks
