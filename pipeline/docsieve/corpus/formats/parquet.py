"""Parquet, a few megabytes at a time however large its row groups are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.corpus.formats.arrow import STEP_BYTES, as_records, decoded, gathered, longest_value, wanted_names
from docsieve.corpus.records import FileError, Record, check_expansion, expands_too_far
from docsieve.corpus.request import Request, even_cuts

_STEP_ROWS = 64  # Sizes in the footer are averages, and say nothing of a run of very long texts.
_DELTA_STEP_ROWS = 16  # In the delta encodings, each value may repeat the one before.
_SMALL_BYTES = 8 * STEP_BYTES
"""What may be decoded at once in the worst case."""


def read(request: Request) -> Iterator[Record]:
    yield from as_records(batches(request, lambda schema: wanted_names(schema, request.columns)), request)


def batches(request: Request, choose: Callable[[pa.Schema], list[str]]) -> Iterator[pa.RecordBatch]:
    """The chosen columns of the requested row groups, in batches of a bounded size."""
    with open_parquet(request) as (stream, parquet):
        if parquet.metadata.num_rows:
            names = choose(parquet.schema_arrow)
            for index in range(parquet.num_row_groups)[request.offset : request.stop]:
                yield from gathered(read_group(request, stream, parquet, index, names))


def cuts(request: Request, part_bytes: int) -> Iterator[tuple[int, int]]:
    with open_parquet(request) as (_, parquet):
        groups = enumerate(map(parquet.metadata.row_group, range(parquet.num_row_groups)))
        yield from even_cuts(((index, group.num_rows, group.total_byte_size) for index, group in groups), part_bytes)


@contextmanager
def open_parquet(request: Request) -> Iterator[tuple[pa.NativeFile, pq.ParquetFile]]:
    file = request.file
    with file.location.open() as stream:
        # In `name.parquet.gzip`, the suffix is usually that of the codec within the file.
        if file.compression and stream.read_at(4, 0) != b"PAR1":
            raise FileError(f"{file.source} is Parquet inside {file.compression}. Decompress it first.")
        # Without a buffer size, Arrow loads a whole column chunk at once.
        yield stream, pq.ParquetFile(stream, buffer_size=min(file.size, STEP_BYTES), pre_buffer=False)


def read_group(
    request: Request, stream: pa.NativeFile, parquet: pq.ParquetFile, index: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    file, group = request.file, parquet.metadata.row_group(index)
    check_expansion(file.source, file.size, group.total_byte_size)
    if not group.num_rows:
        return
    repeated = _repeated_bytes(request, stream, parquet, index, names)
    step = min(64 * _STEP_ROWS, _SMALL_BYTES // max(1, repeated))
    if group.total_byte_size > _SMALL_BYTES:
        step = min(step, _STEP_ROWS, STEP_BYTES * group.num_rows // group.total_byte_size)

    def steps() -> Iterator[pa.RecordBatch]:
        return map(decoded, parquet.iter_batches(max(1, step), [index], names, use_threads=False))

    if expands_too_far(file.size, repeated * group.num_rows):  # It may, so measure it before any row is used.
        size = 0
        for batch in steps():
            check_expansion(file.source, file.size, size := size + batch.get_total_buffer_size())
    yield from steps()


def _repeated_bytes(
    request: Request, stream: pa.NativeFile, parquet: pq.ParquetFile, index: int, names: list[str]
) -> int:
    """The most that one row can take from values that are stored once, which the footer's sizes leave out."""
    group, total = parquet.metadata.row_group(index), 0
    leaves = {
        at: leaf
        for at, leaf in enumerate(map(parquet.schema.column, range(group.num_columns)))
        if "BYTE_ARRAY" in leaf.physical_type and any(f"{leaf.path}.".startswith(f"{name}.") for name in names)
    }
    is_flat = not any(leaf.max_repetition_level for leaf in leaves.values())
    if is_flat and group.total_byte_size * group.num_rows <= _SMALL_BYTES:
        return group.total_byte_size
    for at, leaf in leaves.items():
        own = pq.ParquetFile(
            stream, metadata=parquet.metadata, read_dictionary=[leaf.path], buffer_size=1 << 16, pre_buffer=False
        )
        try:  # The first row comes with the whole dictionary.
            first = next(own.reader.iter_batches(1, [index], [at], use_threads=False), None)
        except OSError as error:
            if "not yet implemented" not in str(error).lower():
                raise
            total += _SMALL_BYTES // _DELTA_STEP_ROWS
            continue
        longest = max(leaf.length, longest_value(first.column(0)) if first else 0)
        # Only now that Arrow has read the chunk: asking for its metadata aborts the process if that is damaged.
        values = group.column(at).num_values if first else 0
        if longest > 1024:  # One row's list may hold nearly all of the values.
            check_expansion(request.file.source, request.file.size, longest * (values - group.num_rows))
        total += longest * values // group.num_rows
    return total
