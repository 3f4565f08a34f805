"""The only code that changes `predictions/`, `rejected/` and `retired/`. It runs in the process that holds the lock.

An input file is published in two renames. The first, of its predictions, commits it. The second, of its rejected
rows, follows from the first, so the next run completes it after a crash.
"""

import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from docsieve.corpus.batches import REJECTED
from docsieve.nightly.columns import columns_key, input_columns, union, without_rounding
from docsieve.nightly.history import RUN_ID
from docsieve.nightly.ledger import Entry, Ledger
from docsieve.nightly.output import EMPTY, Output, file_name, in_threads
from docsieve.nightly.results import Record, copy_widened, read_schema, starts_with_rows_of
from docsieve.store.location import Location
from docsieve.store.locks import FileLock, Lease

RETIRED_RUNS = 30
"""`retired/` keeps what was set aside by the last so many runs that set anything aside."""


class Publisher:
    """Creating one completes or discards whatever an earlier run left half done."""

    def __init__(self, output: Output, lock: FileLock | Lease, run: str) -> None:
        self._output, self._lock, self.run = output, lock, run
        self._one_at_a_time = threading.Lock()
        self.retired: list[Record] = []
        self.schema = pa.schema([])
        """The columns of `predictions/`, from `begin` on."""
        # First, so that a stalled run which wakes between its lock check and its rename has nothing to rename.
        self._delete(info.path for info in output.staging.listing() if info.extension == "predictions")
        self.ledger = Ledger.read(output)
        self._schemas = self.ledger.schemas()
        self._rejected_files = {info.path for info in output.rejected.listing()}
        staged = {info.path for info in output.staging.listing()}
        for source, entry in self.ledger.entries.items():
            if entry.record.rejected:
                if staged and output.staged(source, entry.record.origin.run).rejected.path in staged:
                    self._publish_rejected(entry.record)
            elif entry.standing == "new":
                self._publish_rejected(entry.record)
        self._delete(staged)

    def begin(self, schema: pa.Schema) -> None:
        """Make both folders readable as tables. `schema` gives the columns until there are results."""
        self._write_empty(self._output.rejected, REJECTED)
        without_rounding(self._widen_published, union(self._schemas.values() or [schema]))

    def publish(self, records: Sequence[Record]) -> None:
        """Make staged files visible. Any thread may call this."""
        with self._one_at_a_time:
            for record in records:
                if record.columns not in self._schemas:
                    self._schemas[record.columns] = read_schema(self._staged(record))
            schema = union([self.schema, *(self._schemas[record.columns] for record in records)])
            in_threads(self._publish, without_rounding(partial(self._widen_all, records), schema))

    def retire(self, sources: Sequence[str]) -> None:
        """Set aside the results of these inputs."""

        def move(source: str) -> None:
            published, aside = self._output.published(source), self._output.set_aside(source, self.run)
            if published.rejected.exists():
                self._move(published.rejected, aside.rejected)
            self._move(published.predictions, aside.predictions)
            self.retired.append(self.ledger.entries.pop(source).record)

        in_threads(move, sources)

    def delete_checkpoints(self, names: Iterable[str]) -> None:
        self._delete((self._output.checkpoints / name).path for name in names)

    def clear_checkpoints(self, *, except_for: Collection[str]) -> set[str]:
        """Delete all but those with these keys. Returns the keys that have some."""
        keys = {info.path: info.base_name.partition("-")[0] for info in self._output.checkpoints.listing()}
        self._delete(path for path, key in keys.items() if key not in except_for)
        return {key for key in keys.values() if key in except_for}

    def delete_leftovers(self) -> None:
        """Delete the hashes that no results refer to, and the retired results that are past their bound."""
        if hashes := {info.path for info in self._output.hashes.listing()}:
            origins = (entry.record.origin for entry in self.ledger.entries.values())
            self._delete(hashes - {self._output.hashes_of(origin.source, origin.run).path for origin in origins})
        runs = [info.path for info in self._output.retired.listing() if RUN_ID.fullmatch(info.base_name)]
        for path in runs[:-RETIRED_RUNS]:
            self._lock.check()
            self._output.retired.at(path).remove()

    def write(self, name: str, content: str) -> None:
        self._lock.check()
        (self._output.folder / name).write_bytes(content.encode())

    def save_ledger(self) -> None:
        self._lock.check()
        self.ledger.save()

    def _publish(self, record: Record) -> None:
        source = record.origin.source
        published, earlier = self._output.published(source), self.ledger.entries.get(source)
        if earlier and not self._repeats_every_answer(record, earlier.record):
            aside = self._output.set_aside(source, self.run)
            if published.rejected.path in self._rejected_files:
                published.rejected.copy_to(aside.rejected)
            published.predictions.copy_to(aside.predictions)  # Not moved, or readers would miss the input for a moment.
            self.retired.append(earlier.record)
        self._move(self._staged(record), published.predictions)
        self.ledger.entries[source] = Entry(record)
        self._publish_rejected(record)

    def _repeats_every_answer(self, record: Record, earlier: Record) -> bool:
        """As when rows were only appended to the input. The same text under another id is another answer."""
        if not earlier.predicted:
            return True
        if earlier.fingerprint is None or earlier.origin.setup != record.origin.setup:
            return False
        if earlier.fingerprint == record.fingerprint:
            return True
        published = self._output.published(record.origin.source).predictions
        same_texts = record.hashes(self._output).start_with(earlier.fingerprint, earlier.predicted)
        return same_texts and starts_with_rows_of(self._staged(record), published, input_columns(self.schema))

    def _publish_rejected(self, record: Record) -> None:
        target = self._output.published(record.origin.source).rejected
        if record.rejected:
            self._move(self._output.staged(record.origin.source, record.origin.run).rejected, target)
            self._rejected_files.add(target.path)
        elif target.path in self._rejected_files:
            self._delete([target.path])

    def _widen_all(self, staged: Sequence[Record], schema: pa.Schema) -> list[Record]:
        """Give these staged files, and all published ones, the same columns."""
        if schema != self.schema:
            self._widen_published(schema)

        def rewrite(record: Record) -> None:
            copy_widened(self._staged(record), self._staged(record), schema)

        in_threads(rewrite, [record for record in staged if self._schemas[record.columns] != schema])
        return list(map(self._with_our_columns, staged))

    def _widen_published(self, schema: pa.Schema) -> None:
        self.schema = self._schemas[columns_key(schema)] = schema

        def rewrite(source: str) -> None:
            entry, published = self.ledger.entries[source], self._output.published(source).predictions
            staged = self._output.staged(source, f"{self.run}-widened").predictions
            copy_widened(published, staged, self.schema)
            self._move(staged, published)
            entry.record, entry.listed = self._with_our_columns(entry.record), None

        narrow = {key for key, own in self._schemas.items() if own != schema}
        sources = [source for source, entry in self.ledger.entries.items() if entry.record.columns in narrow]
        in_threads(rewrite, sorted(sources, key=file_name, reverse=True))  # Readers take the first file's columns.
        self._write_empty(self._output.predictions, self.schema)

    def _with_our_columns(self, record: Record) -> Record:
        return replace(record, columns=columns_key(self.schema))

    def _write_empty(self, folder: Location, schema: pa.Schema) -> None:
        with suppress(OSError, pa.ArrowInvalid):  # It is missing or damaged.
            if read_schema(folder / EMPTY) == schema:
                return
        staged = self._output.staged(f"{folder.name}/{columns_key(schema)}", self.run).predictions
        staged.write_table(pa.Table.from_batches([], schema))
        self._move(staged, folder / EMPTY)

    def _staged(self, record: Record) -> Location:
        return self._output.staged(record.origin.source, record.origin.run).predictions

    def _move(self, file: Location, target: Location) -> None:
        target.parent.make_dir()
        self._lock.check()
        file.move_to(target)

    def _delete(self, paths: Iterable[str]) -> None:
        def delete(path: str) -> None:
            self._lock.check()
            self._output.folder.at(path).remove()

        in_threads(delete, list(paths))
