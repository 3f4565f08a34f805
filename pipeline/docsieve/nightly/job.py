"""What every task of a run has in common, and the steps on one input file that need no model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from docsieve.corpus.files import InputFile
from docsieve.corpus.listing import has_changed
from docsieve.corpus.reader import FileError, Part, read_part, split_file
from docsieve.corpus.records import UnknownFormat
from docsieve.errors import TemporaryError
from docsieve.nightly.checkpoints import read_checkpoint
from docsieve.nightly.columns import ANSWERS, kept_names, union, without_rounding
from docsieve.nightly.fingerprints import BatchContent, Fingerprinter
from docsieve.nightly.output import Output
from docsieve.nightly.results import BatchResults, Origin, Record, RowReader, Tally, read_record, stage_results
from docsieve.nightly.setup import Setup
from docsieve.store.digests import digest
from docsieve.store.location import Location

READ_ERRORS = (FileError, TemporaryError)
_QUICK_BATCH_ROWS = 32_768  # Without an encoder, the work for each batch would outweigh that for its rows.
_READ_AHEAD = 8
type Batches = Callable[[], Iterable[BatchResults]]


@dataclass(frozen=True)
class Failure:
    source: str
    error: str
    retry: bool
    """The same command may well succeed later."""

    @classmethod
    def of(cls, file: InputFile, error: FileError | TemporaryError) -> Failure:
        """A file that is being written may look damaged, so a change explains any error."""
        if isinstance(error, TemporaryError):
            return cls(file.source, str(error), retry=True)
        if has_changed(file):
            return cls.of(file, _changed(file))
        way_out = " Or leave it out with --exclude." if isinstance(error, UnknownFormat) else ""
        return cls(file.source, f"{error}{way_out}", retry=False)


class InputBatch(NamedTuple):
    texts: pa.ChunkedArray
    fields: pa.Table
    """`id`, `row` and the kept columns, under their names in the predictions."""
    rejected: pa.Table
    content: BatchContent

    def with_answers(self, answers: pa.Table, tally: Tally) -> BatchResults:
        """`tally` counts the answers. The rejected rows are added to it."""
        tally.reasons = Counter(self.rejected["reason"].to_pylist())
        columns, names = [*self.fields.columns, *answers.columns], [*self.fields.column_names, *answers.column_names]
        return BatchResults(pa.Table.from_arrays(columns, names), self.rejected, tally, self.content)


class Scan(NamedTuple):
    """What reading a file showed."""

    record: Record
    """As if it had been classified, but without a tally."""
    fields: pa.Schema


class Reuse(NamedTuple):
    """A file whose texts have been answered before, in the same order."""

    file: InputFile
    fields: pa.Schema
    earlier: Origin
    continues: bool
    """Its rows are not new: the file has been moved, or only its rejected rows must be written again."""


@dataclass
class Checkpointed:
    """Batches of one file whose results are stored as checkpoints."""

    file: InputFile
    names: dict[tuple[int, int], str]
    """By the part's index and the batch's position in it."""
    schemas: list[pa.Schema]


@dataclass(frozen=True)
class Job:
    model: Location
    output: Output
    setup: Setup
    run: str
    columns: pa.Schema
    """Those that `predictions/` had when the run began."""
    task_bytes: int
    reclassifying: bool = False

    def origin(self, file: InputFile) -> Origin:
        return Origin(file.source, file.size, file.mtime_ns, self.setup.key, self.run, file.version, self.reclassifying)

    def checkpoint_key(self, file: InputFile) -> str:
        """How the names of the file's checkpoints begin."""
        return digest([file.source, self.setup.key])

    def split(self, file: InputFile) -> list[Part] | Failure:
        try:
            return split_file(file, self.setup.reading, self.task_bytes)
        except READ_ERRORS as error:
            return Failure.of(file, error)

    def read(self, part: Part, stripe: int = 0, stripes: int = 1) -> Iterator[InputBatch]:
        """Raises one of `READ_ERRORS`, at the latest after the last batch."""
        setup = self.setup
        rows = _QUICK_BATCH_ROWS if setup.is_fastest else None
        batches = read_part(part, setup.reading, keep=setup.keep, keep_all=setup.keep_all, batch_rows=rows)
        for batch in islice(batches, stripe, None, stripes):
            documents = batch.documents
            kept = documents.select(setup.keep) if batch.kept is None else batch.kept
            values = (column if setup.keep_all else column.cast(pa.string()) for column in kept.columns)
            columns = [documents["id"], documents["row"], *values]
            fields = pa.Table.from_arrays(columns, ["id", "row", *kept_names(kept.column_names)])
            yield InputBatch(documents["text"], fields, batch.rejected, BatchContent.of(batch, fields))
        check_unchanged(part.file)

    def scan(self, file: InputFile, store_hashes: Location | None = None) -> Scan | Failure:
        rejected, schemas = 0, dict.fromkeys([self.setup.columns])
        try:
            with ExitStack() as stack:
                fingerprinter = Fingerprinter(store_hashes, stack)
                for batch in self._read_whole(file):
                    fingerprinter.add(batch.content)
                    rejected += len(batch.rejected)
                    schemas[batch.fields.schema] = None
        except READ_ERRORS as error:
            return Failure.of(file, error)
        record = Record(self.origin(file), fingerprinter.count, rejected, "", fingerprint=fingerprinter.fingerprint)
        return Scan(record, union(schemas))

    def stage(self, file: InputFile, schemas: Iterable[pa.Schema], batches: Batches) -> Record:
        """`schemas` are those of the batches' fields."""
        constants = {"source": file.source, "model": self.setup.model, "run": self.run}
        return self._stage(self.origin(file), schemas, batches, constants)

    def stage_checkpointed(self, done: Checkpointed) -> Record:
        def batches() -> Iterator[BatchResults]:
            files = (self.output.checkpoints / name for _, name in sorted(done.names.items()))
            with ThreadPoolExecutor(_READ_AHEAD) as threads:
                for results in threads.map(read_checkpoint, files, buffersize=_READ_AHEAD):
                    if results is None:
                        raise TemporaryError(f"A checkpoint of {done.file.source} was lost just now. Run again.")
                    yield results

        return self.stage(done.file, done.schemas, batches)

    def stage_reused(self, reuse: Reuse) -> Record | Failure:
        """The ids and kept columns come from the file, since its path may decide them, and the answers from before."""
        published = self.output.published(reuse.earlier.source).predictions

        def batches() -> Iterator[BatchResults]:
            earlier = RowReader(published, [*ANSWERS, "model", *(["run"] if reuse.continues else [])])
            tally = Tally.from_json(read_record(published).tally)
            for batch in self._read_whole(reuse.file):
                if len(answers := earlier.take(len(batch.fields))) < len(batch.fields):
                    raise _changed(reuse.file)
                yield batch.with_answers(answers, tally)
                tally = Tally()  # The first batch has counted all of the answers.

        origin = self.origin(reuse.file)._replace(setup=reuse.earlier.setup)
        constants = {"source": reuse.file.source} | ({} if reuse.continues else {"run": self.run})
        try:
            return self._stage(origin, [reuse.fields], batches, constants)
        except READ_ERRORS as error:
            return Failure.of(reuse.file, error)

    def _stage(
        self, origin: Origin, schemas: Iterable[pa.Schema], batches: Batches, constants: dict[str, str]
    ) -> Record:
        return without_rounding(
            lambda schema: stage_results(self.output, origin, schema, batches(), constants),
            union([self.columns, self.setup.columns, *schemas]),
        )

    def _read_whole(self, file: InputFile) -> Iterator[InputBatch]:
        """In the batches that classifying it would give, since a fingerprint's `fields` depend on them."""
        for part in split_file(file, self.setup.reading, self.task_bytes):
            yield from self.read(part)


def check_unchanged(file: InputFile) -> None:
    if has_changed(file):
        raise _changed(file)


def _changed(file: InputFile) -> TemporaryError:
    return TemporaryError(f"{file.source} changed or vanished while it was being read. The next run will try it again.")
