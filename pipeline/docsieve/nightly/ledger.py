"""Which input files are done.

The published files are the truth. The ledger file saves reading each one's footer: an entry counts only while a
listing of `predictions/` shows the size and time that it noted, so a crash cannot leave the two at odds.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pyarrow.parquet as pq

from docsieve.config.classify import OnChange
from docsieve.corpus.files import InputFile
from docsieve.errors import DocsieveError
from docsieve.nightly.output import EMPTY, Output, file_name, in_threads
from docsieve.nightly.results import FORMAT, Record, read_record
from docsieve.nightly.setup import Setup

Standing = Literal["new", "failed", "passed"]

_FILE = "ledger.json"


@dataclass(slots=True)
class Entry:
    record: Record
    standing: Standing = "new"
    """The verdict of the last run that counted these rows."""
    listed: tuple[int, int] | None = None
    """The published file's size and modification time."""

    def settle(self, standing: Standing) -> None:
        self.standing = standing
        if standing == "passed":  # No run will count them again.
            self.record = replace(self.record, tally="")


@dataclass
class Ledger:
    output: Output
    setup: Setup | None = None
    reclassify: bool = False
    """Whether results from another setup are out of date. Stored, so that an interrupted change carries on."""
    entries: dict[str, Entry] = field(default_factory=dict)
    """By source."""

    @classmethod
    def read(cls, output: Output) -> Ledger:
        ledger = cls(output)
        if (output.private / _FILE).exists():
            stored = (output.private / _FILE).read_json()
            if stored["format"] != FORMAT:
                raise DocsieveError(f"Another version of docsieve wrote {output.folder}. Use that, or a new --out.")
            ledger.setup, ledger.reclassify = Setup(**stored["setup"]), stored["reclassify"]
            for record, standing, listed in stored["entries"]:
                ledger.entries[record["origin"]["source"]] = Entry(Record.from_json(record), standing, tuple(listed))
        ledger._reconcile()
        return ledger

    def save(self) -> None:
        assert self.setup
        if any(entry.listed is None for entry in self.entries.values()):
            self._reconcile()
        entries = [(entry.record.to_json(), entry.standing, entry.listed) for entry in self.entries.values()]
        stored = {"format": FORMAT, "setup": self.setup.model_dump(), "reclassify": self.reclassify, "entries": entries}
        (self.output.private / _FILE).write_bytes(json.dumps(stored).encode())

    def adopt(self, setup: Setup, on_change: OnChange) -> None:
        """Work with `setup` from now on, unless that would mix results without the user's consent."""
        if self.entries:
            with self.output.published(next(iter(self.entries))).predictions.open() as stream:
                existing, wanted = pq.ParquetFile(stream).schema_arrow, setup.columns
            if existing.names != wanted.names:
                raise DocsieveError(
                    f"{self.output.predictions} has the columns {', '.join(existing.names)}, and this run would write "
                    f"{', '.join(wanted.names)}. Give the same --keep as before, or a new --out."
                )
            if existing.types != wanted.types:
                kinds = ["one label", "lists of labels"][:: 1 if setup.several else -1]
                raise DocsieveError(
                    f"{self.output.predictions} has {kinds[0]} for each text, and this model gives {kinds[1]}. "
                    "Give a new --out."
                )
        changed = self.setup is None or self.setup.key != setup.key
        mixed = any(entry.record.origin.setup != setup.key for entry in self.entries.values())
        if changed and mixed and on_change == "refuse":
            changes = "; ".join(setup.changes_from(self.setup)) if self.setup else "another model or other options"
            raise DocsieveError(
                f"The results in {self.output.folder} were made differently: {changes}. "
                "Add --reclassify to replace them, or --only-new to keep them and classify only new files."
            )
        if changed or on_change != "refuse":
            self.reclassify = on_change == "reclassify"
        self.setup = setup

    def pending(self, files: Sequence[InputFile]) -> list[InputFile]:
        return [file for file in files if not self._is_done(file)]

    def _is_done(self, file: InputFile) -> bool:
        assert self.setup
        if file.source not in self.entries:
            return False
        origin = self.entries[file.source].record.origin
        outdated = self.reclassify and origin.setup != self.setup.key
        return (origin.size, origin.mtime_ns) == (file.size, file.mtime_ns) and not outdated

    def _reconcile(self) -> None:
        """Make the entries say what `predictions/` holds."""
        listed = {
            info.base_name: (info.size, info.mtime_ns)
            for info in self.output.predictions.listing()
            if info.base_name != EMPTY and not info.base_name.startswith((".", "_"))
        }
        noted, self.entries = self.entries, {}
        for source, entry in noted.items():
            name = file_name(source)
            if name in listed and entry.listed in (None, listed[name]):
                entry.listed = listed.pop(name)
                self.entries[source] = entry
        records = in_threads(read_record, [self.output.predictions / name for name in listed])
        for name, record in zip(listed, records, strict=True):
            source = record.origin.source
            if name != file_name(source):
                raise DocsieveError(f"{self.output.predictions / name} is a copy or was renamed. Move it away.")
            same = source in noted and noted[source].record.origin == record.origin  # OUT itself was copied.
            self.entries[source] = replace(noted[source] if same else Entry(record), listed=listed[name])
