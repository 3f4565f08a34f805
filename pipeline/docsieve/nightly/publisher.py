"""The only code that changes `predictions/` and `rejected/`. It runs in the process that holds the lock.

An input file is published in two renames. The first, of its predictions, commits it. The second, of its rejected
rows, follows from the first, so the next run completes it after a crash.
"""

from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa

from docsieve.corpus.batches import REJECTED
from docsieve.nightly.ledger import Entry, Ledger
from docsieve.nightly.output import EMPTY, Output
from docsieve.nightly.results import Record
from docsieve.store.location import Location
from docsieve.store.locks import FileLock, Lease


class Publisher:
    """Creating one completes or discards whatever an earlier run left half done."""

    def __init__(self, output: Output, lock: FileLock | Lease) -> None:
        self._output, self._lock = output, lock
        # First, so that a stalled run which wakes between its lock check and its rename has nothing to rename.
        self._delete([info.path for info in output.staging.listing() if info.extension == "predictions"])
        self.ledger = Ledger.read(output)
        self._rejected_files = {info.path for info in output.rejected.listing()}
        staged = {info.path for info in output.staging.listing()}
        for entry in self.ledger.entries.values():
            origin = entry.record.origin
            if not entry.record.rejected or output.staged(origin.source, origin.run).rejected.path in staged:
                self._publish_rejected(entry.record)
        self._delete(staged)

    def begin(self, schema: pa.Schema, run: str) -> None:
        """Store the ledger's setup, and make both folders readable as tables."""
        self.save_ledger()
        for folder, columns in ((self._output.rejected, REJECTED), (self._output.predictions, schema)):
            if not (self.ledger.entries and (folder / EMPTY).exists()):
                staged = self._output.staged(EMPTY, run).predictions
                staged.write_table(columns.empty_table())
                self._move(staged, folder / EMPTY)

    def delete_checkpoints(self, *, except_for: Collection[str]) -> None:
        """Delete all but those of the files with these keys."""
        stored = self._output.checkpoints.listing()
        self._delete([info.path for info in stored if info.base_name.partition("-")[0] not in except_for])

    def write(self, name: str, content: str) -> None:
        self._lock.check()
        (self._output.folder / name).write_bytes(content.encode())

    def save_ledger(self) -> None:
        self._lock.check()
        self.ledger.save()

    def publish(self, record: Record) -> None:
        """Make a staged file visible. Several threads may call this at once."""
        source = record.origin.source
        self._move(
            self._output.staged(source, record.origin.run).predictions, self._output.published(source).predictions
        )
        self.ledger.entries[source] = Entry(record)
        self._publish_rejected(record)

    def _publish_rejected(self, record: Record) -> None:
        target = self._output.published(record.origin.source).rejected
        if record.rejected:
            self._move(self._output.staged(record.origin.source, record.origin.run).rejected, target)
        elif target.path in self._rejected_files:
            self._delete([target.path])

    def _move(self, staged: Location, target: Location) -> None:
        target.parent.make_dir()
        self._lock.check()
        staged.filesystem.move(staged.path, target.path)

    def _delete(self, paths: Collection[str]) -> None:
        for path in paths:
            self._lock.check()
            with suppress(FileNotFoundError):
                self._output.folder.filesystem.delete_file(path)
