"""Labelled files as Parquet pieces of even size, which later become the shards."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.config.reading import ReadSettings
from docsieve.corpus.cleaning import without_markup
from docsieve.corpus.columns import LABEL
from docsieve.corpus.corrections import Correction, Corrections
from docsieve.corpus.files import InputFile
from docsieve.corpus.labelled_rows import check_readable, group_parts, labelled_rows
from docsieve.corpus.listing import content_digest
from docsieve.corpus.reader import Part
from docsieve.corpus.records import MissingColumn
from docsieve.corpus.splits import hash_keys
from docsieve.engine.local import Engine, LocalEngine, gather
from docsieve.progress import progress
from docsieve.store.location import Location

TASK_BYTES = 16 << 20
_PIECE_BYTES = 128 << 10, 4 << 20  # Enough pieces to share a small corpus out, and not too many for a large one.

ROWS = pa.schema(
    {
        "id": pa.string(),
        "source": pa.string(),
        "row": pa.int64(),
        "label": pa.string(),
        "corrected_from": pa.string(),
        "correction": pa.int64(),
        "hash": pa.float64(),  # Of the text.
        "key": pa.float64(),  # The hash of the row's value in --group-column, or else of its text.
        "bytes": pa.int64(),
    }
)
"""A piece's columns beside `text`. They are small enough to hold for the whole corpus."""


@dataclass(frozen=True)
class Piece:
    file: Location
    split: str
    """That of the files which the rows came from."""
    rows: pa.Table
    """Without the texts."""

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class _Task:
    """One worker's parts, all from the files of one split."""

    split: str
    number: int
    parts: Sequence[Part]
    piece_bytes: int


@dataclass
class _Read:
    pieces: list[Piece] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def file_identity(file: InputFile) -> dict[str, Any]:
    """All that decides which rows a file gives."""
    place = {"name": file.location.name, "folder": file.folder, "alone": file.alone, "partitions": file.partitions}
    return place | {"digest": content_digest(file)}


def engine_for(engine: Engine, files: Sequence[InputFile]) -> Engine:
    """One task's worth of data is read in this process, so that a mistake in it does not wait for a cluster."""
    return LocalEngine() if sum(file.size for file in files) < TASK_BYTES else engine


def piece_bytes(total: int) -> int:
    return int(np.clip(total // 8, *_PIECE_BYTES))


def read_pieces(
    engine: Engine,
    folder: Location,
    files: Mapping[str, Sequence[InputFile]],
    settings: ReadSettings,
    corrections: Corrections,
) -> tuple[list[Piece], Counter[str]]:
    """The pieces in the order of `files`, and the rows that were left out, by reason."""
    tasks = [task for split, found in files.items() for task in _tasks(split, found, settings)]
    with progress("Reading the corpus") as report:
        read = gather(engine.map(partial(_read, folder, settings, corrections), tasks), len(tasks), report)
    pieces, left_out = [], Counter[str]()
    for split in files:
        own = [found for task, found in zip(tasks, read, strict=True) if task.split == split]
        kept = [piece for found in own for piece in found.pieces]
        dropped = sum((found.left_out for found in own), Counter[str]())
        check_readable(sum(map(len, kept)), dropped, f"the {split} split", may_be_empty=split != "train")
        if kept:  # A held-out file without labels is no part of the corpus.
            pieces += kept
            left_out += dropped
    return pieces, left_out


def added_pieces(folder: Location, added: Sequence[Correction]) -> list[Piece]:
    """Training rows for corrections that match no row of the data."""
    nothing = {"group": None, "corrected_from": None, "correction": None}
    rows = [vars(item) | {"label": item.cell} | nothing for item in added]
    table = pa.Table.from_pylist(rows, pa.schema([*ROWS, ("text", pa.large_string()), ("group", pa.string())]))
    pieces = even_pieces([table] if added else [], _PIECE_BYTES[1])
    return [_write(folder / f"train-added-{number:05}.parquet", "train", own) for number, own in enumerate(pieces)]


def _tasks(split: str, files: Sequence[InputFile], settings: ReadSettings) -> Iterator[_Task]:
    size = piece_bytes(sum(file.size for file in files))
    for number, parts in enumerate(group_parts(files, settings, TASK_BYTES)):
        yield _Task(split, number, parts, size)


def _read(folder: Location, settings: ReadSettings, corrections: Corrections, task: _Task) -> _Read:
    read = _Read()
    tables = map(_cleaned, _labelled(task, settings, read.left_out, corrections))
    for rows in even_pieces(tables, task.piece_bytes):
        read.pieces.append(
            _write(folder / f"{task.split}-{task.number:05}-{len(read.pieces):05}.parquet", task.split, rows)
        )
    return read


def _labelled(
    task: _Task, settings: ReadSettings, left_out: Counter[str], corrections: Corrections
) -> Iterator[pa.Table]:
    for part in task.parts:
        try:
            yield from labelled_rows([part], settings, left_out, corrections.apply)
        except MissingColumn as error:
            if task.split == "train" or error.flag != LABEL:  # Kaggle's test.csv has no labels.
                raise


def _cleaned(rows: pa.Table) -> pa.Table:
    return rows.set_column(rows.column_names.index("text"), "text", without_markup(rows["text"].combine_chunks()))


def _write(file: Location, split: str, rows: pa.Table) -> Piece:
    hashes, groups = hash_keys(rows["text"].to_pylist()), rows["group"].to_pylist()
    keys = hashes.copy()
    keys[np.flatnonzero(list(map(bool, groups)))] = hash_keys(filter(None, groups))
    computed = {"hash": hashes, "key": keys, "bytes": pc.binary_length(rows["text"])}
    file.write_table(rows.select(["text"]))
    columns = [computed[name] if name in computed else rows[name] for name in ROWS.names]
    return Piece(file, split, pa.table(columns, schema=ROWS))


def even_pieces(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows, cut each time their texts pass a multiple of `size` bytes, however they were batched."""
    held: list[pa.Table] = []
    total = 0
    for table in tables:
        ends = total + np.cumsum(pc.binary_length(table["text"]), dtype=np.int64)
        start = 0
        for last in np.flatnonzero(np.diff(ends // size, prepend=total // size)).tolist():
            yield pa.concat_tables([*held, table[start : last + 1]]).combine_chunks()
            held, start = [], last + 1
        held += [table[start:]] if start < len(table) else []
        total = ends[-1]
    if held:
        yield pa.concat_tables(held).combine_chunks()
