"""Data in memory as Parquet files, so that it takes the same way through the workflows as files do.

No frame library is imported here: a frame is known by the methods that it has.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.config.reading import ReadSettings
from docsieve.corpus.columns import plain
from docsieve.errors import DocsieveError
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.workflows.provenance import FRAMES_FOLDER

_ROWS_AT_ONCE = 8192


class FrameStore:
    """Gives each input a location. Frames go to a private folder in the cache, which `stack` removes."""

    def __init__(self, stack: ExitStack, cache_dir: str | None, reading: ReadSettings) -> None:
        self._stack, self._cache_dir, self._reading = stack, cache_dir, reading
        self._names: dict[str, str] = {}

    @classmethod
    @contextmanager
    def open(cls, cache_dir: str | None, reading: ReadSettings) -> Iterator[FrameStore]:
        """An error inside the block names the argument, and not the file that stood in for it."""
        with ExitStack() as stack:
            store = cls(stack, cache_dir, reading)
            try:
                yield store
            except DocsieveError as error:
                message = str(error)
                for path, name in store._names.items():
                    message = re.sub(rf"{re.escape(path)}(\.parquet)?", f"`{name}`", message)
                error.args = (message,)
                raise

    def locate_all(self, inputs: Any, name: str) -> tuple[Location, ...]:
        """Of one input, or of a list of them."""
        if not isinstance(inputs, list | tuple):
            return () if inputs is None else (self.locate(inputs, name),)
        if any(isinstance(one, Mapping) and not _is_splits(one) for one in inputs):
            raise DocsieveError(f"`{name}` is a list of rows. Make it a frame: pyarrow.Table.from_pylist({name}).")
        if any(map(_is_text, inputs)):
            raise DocsieveError(
                f"The strings in `{name}` are paths, and one does not exist. If they are texts, pass them as a column: "
                f'{{"{self._reading.text_columns[0]}": texts}}.'
            )
        return tuple(self.locate(one, f"{name}-{number}") for number, one in enumerate(inputs))

    def locate(self, data: Any, name: str) -> Location:
        """Of a path, a frame, or frames by split."""
        if isinstance(data, str | os.PathLike | Location):
            return Location.of(data)
        place = self._folder / name
        self._names = {str(place): name} | self._names
        if not _is_splits(data):
            return self._write(data, name, place.parent / f"{name}.parquet")
        for split, frame in data.items():
            self._write(frame, name, place / f"{re.sub(r'\W', '_', str(split))}.parquet")
        return place

    @cached_property
    def _folder(self) -> Location:
        cache = self._stack.enter_context(Cache.open(self._cache_dir))
        return self._stack.enter_context(cache.scratch(FRAMES_FOLDER))

    def _wanted(self) -> set[str]:
        reading = self._reading
        labels = [reading.label_column] if isinstance(reading.label_column, str) else reading.label_column
        return set(
            map(plain, [*reading.text_columns, *labels, "label", reading.id_column or "id", reading.group_column or ""])
        )

    def _write(self, frame: Any, name: str, file: Location) -> Location:
        if _is_column(frame):
            frame = {self._reading.text_columns[0]: frame}
        try:
            tables = _tables(frame, name, self._wanted())
            first = next(tables, pa.table({}))
            with file.writing() as stream, pq.ParquetWriter(stream, first.schema, compression="zstd") as writer:
                for table in chain([first], tables):
                    writer.write_table(table, _ROWS_AT_ONCE)
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
            raise DocsieveError(f"`{name}` cannot be read as a table: {error}") from error
        return file


def _is_text(item: Any) -> bool:
    """Whether it is more likely to be a text than a path."""
    return isinstance(item, str) and " " in item and "/" not in item.partition(" ")[0] and not os.path.exists(item)


def _is_splits(data: Any) -> bool:
    """A Hugging Face DatasetDict, or any dict of frames."""
    return isinstance(data, Mapping) and bool(data) and all(map(_is_frame, data.values()))


def _is_frame(data: Any) -> bool:
    return any(hasattr(type(data), name) for name in ("columns", "column_names"))


def _is_column(data: Any) -> bool:
    """A pandas or Polars Series, or a NumPy or Arrow array."""
    return isinstance(data, pa.Array | pa.ChunkedArray) or (hasattr(type(data), "dtype") and len(data.shape) == 1)


def _tables(frame: Any, name: str, wanted: set[str]) -> Iterator[pa.Table]:
    kind = type(frame)
    if hasattr(kind, "with_format"):  # A Hugging Face data set, which may be larger than memory.
        features = frame.features.arrow_schema.metadata if frame.features else None  # With a ClassLabel's names.
        for table in frame.with_format("arrow").iter(_ROWS_AT_ONCE):
            yield _arrow_table(table, wanted).replace_schema_metadata(features)
    elif hasattr(kind, "reset_index"):  # pandas, where the ids may be the index.
        index = [(key, frame.index.get_level_values(key)) for key in frame.index.names if key and key not in frame]
        yield _table([*index, *frame.items()], wanted)
    elif hasattr(kind, "lazy"):  # Polars, lazy or not.
        frame = frame.lazy().collect()
        yield _table([(column.name, column) for column in frame], wanted)
    elif hasattr(kind, "__arrow_c_stream__"):
        for batch in filter(len, pa.RecordBatchReader.from_stream(frame)):
            yield _arrow_table(batch, wanted)
    elif isinstance(frame, Mapping) and all(isinstance(one, list | tuple) or _is_column(one) for one in frame.values()):
        yield _table(list(frame.items()), wanted)
    else:
        raise DocsieveError(
            f"`{name}` is a {kind.__name__}. Pass a path, a pandas or Polars frame, an Arrow table or a Hugging Face "
            "data set."
        )


def _arrow_table(rows: pa.Table | pa.RecordBatch, wanted: set[str]) -> pa.Table:
    columns = list(zip(rows.column_names, rows.columns, strict=True))
    return _table(columns, wanted).replace_schema_metadata(rows.schema.metadata)


def _table(columns: list[tuple[Any, Any]], wanted: set[str]) -> pa.Table:
    """A column of such things as embeddings or images keeps only its name, unless it is `wanted`."""
    names, arrays = [str(key) for key, _ in columns], [_array(values) for _, values in columns]
    for at, (name, array) in enumerate(zip(names, arrays, strict=True)):
        bulky = pa.types.is_nested(array.type) or "binary" in str(array.type) or "extension" in str(array.type)
        if bulky and plain(name) not in wanted:
            arrays[at] = pa.nulls(len(array))
    return pa.table(arrays, names)


def _array(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(type(values), "to_arrow"):
        return values.to_arrow()
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, UnicodeEncodeError, OverflowError:
        return pa.array(map(_as_text, values), pa.large_string())


def _as_text(value: Any) -> bytes | None:
    """One of a column of mixed Python objects, as a CSV file would have it."""
    if not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT"):
        return None
    return str(list(value) if isinstance(value, tuple | set) else value).encode(errors="replace")
