"""Arrow's own files, as `datasets.save_to_disk`, pandas' `to_feather` and Polars' `write_ipc` save them."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus.cells import python_values
from docsieve.corpus.columns import Columns
from docsieve.corpus.exports import has_annotations, require_keys
from docsieve.corpus.records import FileError, Record, check_expansion
from docsieve.corpus.request import Request

STEP_BYTES = 4 << 20
_STEP_ROWS = 8192


def read(request: Request) -> Iterator[Record]:
    file = request.file
    if file.compression:
        raise FileError(f"{file.source} is Arrow inside {file.compression}. Decompress it first.")
    with file.location.open() as stream:
        if stream.read_at(6, 0) == b"ARROW1":
            reader = pa.ipc.open_file(stream)
            stored = map(reader.get_batch, range(reader.num_record_batches))
        else:
            stream.seek(0)
            stored = reader = pa.ipc.open_stream(stream)
        names = wanted_names(reader.schema, request.columns)
        steps = (step for batch in stored for step in _steps(batch.select(names), request))
        yield from as_records(gathered(steps), request)


def _steps(batch: pa.RecordBatch, request: Request) -> Iterator[pa.RecordBatch]:
    batch.validate(full=True)  # Arrow trusts a file's offsets, and a damaged one would crash the process.
    row_bytes = sum(map(longest_value, batch.columns)) + batch.nbytes // max(1, len(batch))
    step, size = max(1, min(_STEP_ROWS, STEP_BYTES // max(1, row_bytes))), 0
    for start in range(0, len(batch), step):
        rows = decoded(batch.slice(start, step))
        check_expansion(request.file.source, request.file.size, size := size + rows.nbytes)
        yield rows


def wanted_names(schema: pa.Schema, columns: Columns) -> list[str]:
    """The columns that have to be read."""
    names = schema.names if _is_nested(schema, columns) else list(columns.require(schema.names).values())
    return list(dict.fromkeys(schema.names if columns.keep_all else names))


def as_records(batches: Iterable[pa.RecordBatch], request: Request) -> Iterator[Record]:
    """The batches as they are, or as objects if the wanted columns are within nested ones."""
    for number, batch in enumerate(batches):
        if not _is_nested(batch.schema, request.columns):
            yield batch
            continue
        values = zip(*map(python_values, batch.columns), strict=True)
        objects = [dict(zip(batch.schema.names, row, strict=True)) for row in values]
        if not number and not request.offset:
            require_keys(objects, request.columns)
        yield from objects


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without dictionaries, and without the views that few kernels take."""
    for at, kind in enumerate(batch.schema.types):
        if pa.types.is_dictionary(kind) or pa.types.is_string_view(kind):
            array = batch.column(at)
            if pa.types.is_dictionary(kind):
                array = _without_views(array.dictionary).take(array.indices)
            batch = batch.set_column(at, batch.schema.names[at], _without_views(array))
    return batch


def longest_value(array: pa.Array) -> int:
    """The most bytes that an entry of the array's dictionary has. 0 without one."""
    if pa.types.is_dictionary(array.type):
        values = _without_views(array.dictionary)
        is_bytes = "string" in str(values.type) or "binary" in str(values.type)
        return (is_bytes and pc.max(pc.binary_length(values)).as_py()) or 0
    if pa.types.is_struct(array.type):
        return sum(map(longest_value, array.flatten()))
    return longest_value(array.values) if hasattr(array, "values") else 0


def _without_views(array: pa.Array) -> pa.Array:
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array


def _is_nested(schema: pa.Schema, columns: Columns) -> bool:
    nested = [field.name for field in schema if pa.types.is_nested(field.type) or pa.types.is_null(field.type)]
    if not columns.missing(schema.names):  # A label column of Hugging Face's classes stays one, with its names.
        return bool(columns.labels) and "accept" in nested and "options" in nested
    return has_annotations(nested) or any("struct" in str(schema.field(name).type) for name in nested)


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins small batches, until they are worth a kernel's call."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if 2 * rows >= _STEP_ROWS or size >= STEP_BYTES:
            yield held[0] if len(held) == 1 else pa.concat_batches(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)
