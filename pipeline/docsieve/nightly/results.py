"""Files of results. The footer of each predictions file says what it was made from, and is the only proof of that."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.corpus.arrays import strings
from docsieve.corpus.batches import REJECTED
from docsieve.corpus.files import InputFile
from docsieve.errors import DocsieveError
from docsieve.nightly.columns import columns_key, widen
from docsieve.nightly.drift import Profile
from docsieve.nightly.fingerprints import BatchContent, Fingerprint, Fingerprinter, TextHashes
from docsieve.nightly.output import Output
from docsieve.store.digests import digest
from docsieve.store.location import Location
from docsieve.store.outages import is_temporary

FORMAT = 2
FOOTER_KEY = b"docsieve"
_GROUP_ROWS, _GROUP_BYTES = 1 << 16, 16 << 20
_READ_ROWS = 8192
_FEW_ROWS = 256
_DISTINCT = ("id", "row", "confidence")
_NO_ROWS = pa.Table.from_batches([], pa.schema([]))


@dataclass
class Tally:
    """What became of some rows."""

    profile: Profile = field(default_factory=Profile)
    reasons: Counter[str] = field(default_factory=Counter)
    abstained: int = 0

    @classmethod
    def from_json(cls, text: str) -> Tally:
        stored = json.loads(text)
        return cls(Profile.from_json(stored["profile"]), Counter(stored["reasons"]), stored.get("abstained", 0))

    def to_json(self) -> str:
        stored = {"profile": self.profile.to_json(), "reasons": self.reasons, "abstained": self.abstained}
        return json.dumps(stored, separators=(",", ":"))

    def __iadd__(self, other: Tally) -> Tally:
        self.profile += other.profile
        self.reasons.update(other.reasons)
        self.abstained += other.abstained
        return self


class BatchResults(NamedTuple):
    predictions: pa.Table
    """Without the columns that are the same in every row of a file."""
    rejected: pa.Table
    tally: Tally
    content: BatchContent


class Origin(NamedTuple):
    """Which version of which input file was classified, how, and by which run."""

    source: str
    size: int
    mtime_ns: int
    setup: str
    run: str
    version: str = ""
    reclassifying: bool = False
    """Whether that run was replacing the results of other setups."""

    def describes(self, file: InputFile) -> bool:
        """Whether the listing alone shows that the file is the same. Format 1 has no version."""
        return (self.size, self.mtime_ns) == (file.size, file.mtime_ns) and self.version in ("", file.version)


@dataclass(frozen=True, slots=True)
class Record:
    origin: Origin
    predicted: int
    rejected: int
    tally: str
    """As JSON, because a run holds one for each new file."""
    columns: str = ""
    """Files that agree in this have the same columns."""
    fingerprint: Fingerprint | None = None
    """Format 1 has none."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Record:
        fingerprint = Fingerprint(*stored["fingerprint"]) if stored.get("fingerprint") else None
        counts = stored["predicted"], stored["rejected"]
        return cls(Origin(**stored["origin"]), *counts, stored["tally"], stored.get("columns", ""), fingerprint)

    def to_json(self) -> dict[str, Any]:
        return {
            "origin": self.origin._asdict(),
            "predicted": self.predicted,
            "rejected": self.rejected,
            "tally": self.tally,
            "columns": self.columns,
            "fingerprint": self.fingerprint,
        }

    @property
    def rows(self) -> int:
        return self.predicted + self.rejected

    @property
    def identity(self) -> str:
        """The same for inputs that have the same texts in the same order or, having none, the same rejected rows."""
        if self.fingerprint is None:
            return self.stamp
        return self.fingerprint.texts if self.predicted else self.fingerprint.fields

    @property
    def stamp(self) -> str:
        """What a move leaves unchanged. Without a fingerprint, nothing better is known of an input."""
        name = self.origin.source.rpartition("/")[2]
        return digest([name, self.origin.size, self.origin.mtime_ns, self.predicted, self.rejected])[:16]

    def hashes(self, output: Output) -> TextHashes:
        assert self.fingerprint
        return TextHashes(self.fingerprint, self.predicted, output.hashes_of(self.origin.source, self.origin.run))


def stage_results(
    output: Output, origin: Origin, schema: pa.Schema, batches: Iterable[BatchResults], constants: Mapping[str, str]
) -> Record:
    """Write one input's results, ready to be published. The predictions appear last, so with them the rest is whole."""
    staged, tally = output.staged(origin.source, origin.run), Tally()
    scalars = list(map(_scalar, constants.values()))
    with _writing(staged.predictions, schema) as predictions:
        with ExitStack() as stack:
            fingerprinter = Fingerprinter(output.hashes_of(origin.source, origin.run), stack)
            rejected = None
            for batch in batches:
                tally += batch.tally
                fingerprinter.add(batch.content)
                if len(table := batch.predictions):
                    columns = [*table.columns, *(pa.repeat(scalar, len(table)) for scalar in scalars)]
                    predictions.add(widen(pa.Table.from_arrays(columns, [*table.column_names, *constants]), schema))
                if len(batch.rejected):
                    if rejected is None:
                        rejected = stack.enter_context(_writing(staged.rejected, REJECTED))
                        rejected.note = origin.run
                    rejected.add(batch.rejected)
        counts = fingerprinter.count, tally.reasons.total()
        record = Record(origin, *counts, tally.to_json(), columns_key(schema), fingerprinter.fingerprint)
        predictions.note = _footer(record)
    return record


def copy_widened(predictions: Location, target: Location, schema: pa.Schema) -> None:
    """Copy a predictions file, giving it the columns of `schema`."""
    record = replace(read_record(predictions), columns=columns_key(schema))
    with _writing(target, schema) as writer:
        for table in read_tables(predictions):
            writer.add(widen(table, schema))
        writer.note = _footer(record)


def read_tables(file: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """A few rows at a time. Of `columns`, those that the file lacks are left out."""
    with file.open() as stream:
        parquet = pq.ParquetFile(stream, pre_buffer=False)
        names = parquet.schema_arrow.names
        wanted = [name for name in columns or names if name in names]
        for group in range(parquet.num_row_groups):  # Row groups are small, however long the kept texts are.
            for batch in parquet.iter_batches(_READ_ROWS, [group], wanted, use_threads=False):
                yield pa.Table.from_batches([batch.select(wanted)])


class RowReader:
    """Some columns of a file, in tables of the lengths that are asked for."""

    def __init__(self, file: Location, columns: Sequence[str]) -> None:
        self._tables = read_tables(file, columns)
        self._rest = next(self._tables, _NO_ROWS)

    def take(self, count: int) -> pa.Table:
        """The next rows, which are fewer at the end of the file."""
        while len(self._rest) < count and (more := next(self._tables, None)) is not None:
            self._rest = pa.concat_tables([self._rest, more])
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken


def starts_with_rows_of(file: Location, other: Location, columns: Sequence[str]) -> bool:
    rows = RowReader(file, columns)
    return all(rows.take(len(table)).equals(table) for table in read_tables(other, columns))


def read_schema(file: Location) -> pa.Schema:
    with file.open() as stream:
        return pq.ParquetFile(stream).schema_arrow.remove_metadata()


def read_record(predictions: Location) -> Record:
    with predictions.open() as stream:
        try:
            stored = json.loads((pq.read_metadata(stream).metadata or {})[FOOTER_KEY])
            if stored["format"] > FORMAT:
                raise ValueError(f"format {stored['format']}")
            return Record.from_json(stored)
        except (OSError, ValueError, KeyError) as error:
            if is_temporary(error):
                raise
            raise DocsieveError(
                f"{predictions} is damaged, or this version of docsieve did not write it. Move it away and run again."
            ) from error


def holds_rejected_rows(file: Location, record: Record) -> bool:
    """Whether the file is undamaged, and belongs to those predictions. In format 1 it does not name its run."""
    try:
        with file.open() as stream:
            parquet = pq.ParquetFile(stream, page_checksum_verification=True)
            rows = sum(len(batch) for batch in parquet.iter_batches(use_threads=False))
            run = (parquet.metadata.metadata or {}).get(FOOTER_KEY)
    except (OSError, pa.ArrowException) as error:
        if is_temporary(error):
            raise
        return False
    return rows == record.rejected and run in (None, record.origin.run.encode())


@lru_cache(8)
def _scalar(text: str) -> pa.Scalar:
    return strings([text]).cast(pa.string())[0]


def _footer(record: Record) -> str:
    return json.dumps({"format": FORMAT, **record.to_json()})


class GroupWriter:
    """Gathers small tables into row groups that are quick to write and to read."""

    def __init__(self, stream: pa.NativeFile, schema: pa.Schema) -> None:
        self._stream, self._schema = stream, schema
        self._parquet: pq.ParquetWriter | None = None
        self._tables: list[pa.Table] = []
        self._rows = self._bytes = 0
        self.note = ""
        """For the footer."""

    def __enter__(self) -> GroupWriter:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not failure:
            self._flush().add_key_value_metadata({FOOTER_KEY: self.note})
        if self._parquet:
            self._parquet.close()

    def add(self, table: pa.Table) -> None:
        self._tables.append(table)
        self._rows += len(table)
        self._bytes += table.nbytes
        if self._rows >= _GROUP_ROWS or self._bytes >= _GROUP_BYTES:
            self._flush()

    def _flush(self) -> pq.ParquetWriter:
        if self._parquet is None:
            # Setting up dictionaries would be half of the time that a small file takes.
            repeating = [name for name in self._schema.names if name not in _DISTINCT and self._rows > _FEW_ROWS]
            options = {"compression": "zstd", "use_dictionary": repeating, "write_page_checksum": True}
            self._parquet = pq.ParquetWriter(self._stream, self._schema, **options)
        if self._tables:
            self._parquet.write_table(pa.concat_tables(self._tables))
        self._tables, self._rows, self._bytes = [], 0, 0
        return self._parquet


@contextmanager
def _writing(file: Location, schema: pa.Schema) -> Iterator[GroupWriter]:
    with file.writing() as stream, GroupWriter(stream, schema) as writer:
        yield writer
