"""Delta tables. The log says which Parquet files are current, and each of those is read as one input."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from docsieve.corpus.files import InputFile
from docsieve.corpus.formats import Format, parquet
from docsieve.corpus.formats.arrow import as_records, wanted_names
from docsieve.corpus.records import Record, Thinned
from docsieve.corpus.request import Request
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store.digests import digest
from docsieve.store.location import Location
from docsieve.store.outages import is_temporary

if TYPE_CHECKING:
    import deltalake

_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck"),
    "variantType",
}
_PHYSICAL_NAME = "delta.columnMapping.physicalName"


@dataclass(frozen=True, kw_only=True)
class DeltaFile(InputFile):
    """A data file, with what only the log knows about its rows. Its `version` is a hash of that."""

    read_by = Format(__name__)

    schema: pa.Schema = field(compare=False, repr=False)
    """The table's columns."""
    stored_names: dict[str, str] = field(compare=False, repr=False)
    """What each column is called in the Parquet file."""
    partition_values: dict[str, Any] = field(compare=False, repr=False)
    deleted: bytes = field(compare=False, repr=False)
    """A bit for each row, set if it is deleted. Rows past the end are not."""

    @property
    def partitions(self) -> dict[str, str | None]:
        """Those above the table. Its own are among its columns."""
        return {name: value for name, value in super().partitions.items() if name not in self.schema.names}

    def deleted_among(self, start: int, rows: int) -> list[int]:
        """Of that many rows from position `start` in the file, the deleted ones, counted from `start`."""
        bits = np.unpackbits(np.frombuffer(self.deleted[start // 8 : (start + rows) // 8 + 1], np.uint8))
        return np.flatnonzero(bits[start % 8 :][:rows]).tolist()


@dataclass(frozen=True)
class DeltaTable:
    root: Location
    files: dict[str, DeltaFile]
    """The current data files, by source."""

    @classmethod
    def read(cls, root: Location) -> DeltaTable:
        try:
            import deltalake
        except ModuleNotFoundError:
            raise DocsieveError(
                f"{root} is a Delta table, whose files also hold deleted and superseded rows. To read it, install "
                "docsieve's extra `delta`, or run `pip install deltalake`."
            ) from None
        try:
            table = deltalake.DeltaTable(str(root), storage_options=_storage_options(root))
            if unknown := set(table.protocol().reader_features or ()) - _READER_FEATURES:
                raise DocsieveError(
                    f"The Delta table {root} uses {', '.join(sorted(unknown))}, which docsieve cannot read. "
                    "Export its rows as Parquet."
                )
            return cls(root, {file.source: file for file in _data_files(root, table)})
        except (deltalake.exceptions.DeltaError, OSError, pa.ArrowException) as error:
            kind = TemporaryError if is_temporary(error) else DocsieveError
            cause = " ".join(re.sub(r"\x1b\[[\d;]*m", "", str(error)).split())
            raise kind(f"Cannot read the log of the Delta table {root}: {cause}") from error


cuts = parquet.cuts


def read(request: Request) -> Iterator[Record]:
    """One data file's rows, under the table's columns. A deleted row keeps its number, and is no row."""
    file = request.file
    assert isinstance(file, DeltaFile)
    schema = pa.schema(map(file.schema.field, wanted_names(file.schema, request.columns)))
    stored_names = [file.stored_names[name] for name in schema.names]
    batches = parquet.batches(request, lambda stored: [name for name in stored_names if name in stored.names])
    position = _rows_before(request)
    for record in as_records((_with_table_columns(batch, file, schema) for batch in batches), request):
        if isinstance(record, pa.RecordBatch):
            yield Thinned(record, file.deleted_among(position, len(record)))
            position += len(record)
        else:
            yield None if file.deleted_among(position, 1) else record
            position += 1


def _rows_before(request: Request) -> int:
    if not request.offset:
        return 0
    with parquet.open_parquet(request) as (_, stored):
        return sum(stored.metadata.row_group(index).num_rows for index in range(request.offset))


def _with_table_columns(batch: pa.RecordBatch, file: DeltaFile, schema: pa.Schema) -> pa.RecordBatch:
    """A column that the file lacks is a partition, or was added to the table later."""

    def values(column: pa.Field) -> pa.Array:
        if column.name not in file.partition_values and file.stored_names[column.name] in batch.schema.names:
            return batch[file.stored_names[column.name]]
        return pa.repeat(pa.scalar(file.partition_values.get(column.name), column.type), len(batch))

    return pa.RecordBatch.from_arrays(list(map(values, schema)), schema.names)


def _data_files(root: Location, table: deltalake.DeltaTable) -> list[DeltaFile]:
    schema = pa.schema(table.schema().to_arrow())
    names = {column.name: column.metadata.get(_PHYSICAL_NAME, column.name) for column in table.schema().fields}
    actions = pa.table(table.get_add_actions())
    needed = {"path", "size_bytes", "modification_time", "partition", "deletion_vector"} & set(actions.schema.names)
    rows = actions.select(sorted(needed)).to_pylist()
    deletions = _deleted_rows(table) if any(row.get("deletion_vector") for row in rows) else {}
    files = []
    for row in rows:
        relative = unquote(row["path"])
        is_absolute = re.match(r"\w+:/|/", row["path"])  # As in a shallow clone.
        location = root.at(_path_in(row["path"])) if is_absolute else root / relative
        deleted = deletions[location.path] if row.get("deletion_vector") else b""
        partition = row.get("partition") or {}
        files.append(
            DeltaFile(
                location,
                str(location),
                row["size_bytes"],
                row["modification_time"] * 1_000_000,
                location.name if is_absolute else relative,
                version=digest([deleted.hex(), names, str(partition)]),
                schema=schema,
                stored_names=names,
                partition_values=partition,
                deleted=deleted,
            )
        )
    return files


def _deleted_rows(table: deltalake.DeltaTable) -> dict[str, bytes]:
    """By each file's path."""
    return {
        _path_in(uri.as_py()): np.packbits(~kept.values.to_numpy(zero_copy_only=False)).tobytes()
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for uri, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }


def _path_in(uri: str) -> str:
    return unquote(re.sub(r"^\w+:(//)?", "", uri))


def _storage_options(root: Location) -> dict[str, str]:
    """delta-rs has an S3 client of its own. This gives it what Arrow's took from the URI, such as the region."""
    if root.scheme != "s3":
        return {}
    arrow = root.filesystem.__reduce__()[1][0]  # Arrow shows its options only to pickle.
    endpoint = arrow["endpoint_override"] or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and "://" not in endpoint:
        endpoint = f"{arrow['scheme']}://{endpoint}"
    options = {
        "aws_region": arrow["region"],
        "aws_access_key_id": arrow["access_key"],
        "aws_secret_access_key": arrow["secret_key"],
        "aws_endpoint_url": endpoint,
        "aws_allow_http": "true" if (endpoint or "").startswith("http:") else "",
    }
    return {name: value for name, value in options.items() if value}
