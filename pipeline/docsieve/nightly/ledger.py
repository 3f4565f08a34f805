"""Which input files are done.

The published files are the truth. The ledger file saves reading each one's footer: an entry counts only while a
listing of `predictions/` shows the size and time that it noted, so a crash cannot leave the two at odds. A ledger file
that is lost or damaged is rebuilt from the footers.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from docsieve.config.classify import OnChange
from docsieve.corpus.arrays import integers
from docsieve.errors import DocsieveError
from docsieve.nightly.history import earlier_summaries
from docsieve.nightly.output import EMPTY, Output, file_name, in_threads
from docsieve.nightly.results import FORMAT, Origin, Record, holds_rejected_rows, read_record, read_schema, read_tables
from docsieve.nightly.setup import Setup
from docsieve.progress import log
from docsieve.store.location import Location

Standing = Literal["new", "failed", "passed"]
type SizeAndTime = tuple[int, int]


@dataclass(slots=True)
class Entry:
    record: Record
    standing: Standing = "new"
    """The verdict of the last run that counted these rows."""
    listed: SizeAndTime | None = None
    """Of the published predictions."""
    rejected_listed: SizeAndTime | None = None
    """Of the published rejected rows, when they were last found whole."""
    returned: int | None = None
    """While the input is not listed: a bit for each text of its sample that has turned up in a newer file."""

    @classmethod
    def from_json(cls, record: dict[str, Any], *rest: Any) -> Entry:
        fields: list[Any] = [tuple(own) if isinstance(own, list) else own for own in rest]
        return cls(Record.from_json(record), *fields)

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
    searched_until: str = ""
    """Files published by this run or an earlier one have been searched for the texts of unlisted inputs."""
    entries: dict[str, Entry] = field(default_factory=dict)
    """By source."""
    _stored_checksum: str = ""

    @classmethod
    def read(cls, output: Output) -> Ledger:
        ledger = cls._load(output) or cls(output)
        ledger._reconcile()
        if ledger.setup is None and ledger.entries:
            ledger._recover()
        return ledger

    def save(self) -> None:
        """Writes nothing if nothing has changed."""
        assert self.setup
        if any(entry.listed is None for entry in self.entries.values()):
            self._reconcile()
        entries = [
            (entry.record.to_json(), entry.standing, entry.listed, entry.rejected_listed, entry.returned)
            for entry in self.entries.values()
        ]
        state = {"setup": self.setup.model_dump(), "reclassify": self.reclassify, "searched_until": self.searched_until}
        body = json.dumps({"format": FORMAT, **state, "entries": entries}, separators=(",", ":")).encode()[1:]
        if (checksum := _checksum(body)) != self._stored_checksum:
            self.output.ledger.write_bytes(b'{"checksum":"%s",%s' % (checksum.encode(), body))
            self._stored_checksum = checksum

    def adopt(self, setup: Setup, on_change: OnChange) -> bool:
        """Work with `setup` from now on, unless that mixes results without consent. Returns whether it is a change."""
        origins = [entry.record.origin for entry in self.entries.values()]
        if origins:
            label = read_schema(self.output.published(origins[0].source).predictions).field("label")
            if pa.types.is_list(label.type) != setup.several:
                kinds = ["one label", "lists of labels"][:: 1 if setup.several else -1]
                raise DocsieveError(
                    f"{self.output.predictions} has {kinds[0]} for each text, and this model gives {kinds[1]}. "
                    "Give a new --out."
                )
        before = self.setup, self.reclassify
        current = self.setup.key if self.setup else origins and self._latest().setup
        if current != setup.key and on_change == "refuse" and any(origin.setup != setup.key for origin in origins):
            changes = "; ".join(setup.changes_from(self.setup)) if self.setup else "another model or other options"
            raise DocsieveError(
                f"The results in {self.output.folder} were made differently: {changes}. "
                "Add --reclassify to replace them, or --only-new to keep them and classify only new files."
            )
        if current != setup.key or on_change != "refuse":
            self.reclassify = on_change == "reclassify"
        self.setup = setup
        return before != (self.setup, self.reclassify)

    def is_outdated(self, entry: Entry) -> bool:
        assert self.setup
        return self.reclassify and entry.record.origin.setup != self.setup.key

    def schemas(self) -> dict[str, pa.Schema]:
        """The columns of the published files, by `Record.columns`. There is one item, unless a widening was cut off."""
        examples = {entry.record.columns: source for source, entry in self.entries.items()}
        return {key: read_schema(self.output.published(source).predictions) for key, source in examples.items()}

    def check_rejected(self) -> set[str]:
        """The sources whose rejected rows are lost or damaged. A file is read only when its listing is new."""
        listed = _listing(self.output.rejected)
        expected = [(entry, file_name(source)) for source, entry in self.entries.items() if entry.record.rejected]
        unchecked = [(entry, name) for entry, name in expected if entry.rejected_listed != listed.get(name, ())]

        def check(entry: Entry, name: str) -> None:
            whole = name in listed and holds_rejected_rows(self.output.rejected / name, entry.record)
            entry.rejected_listed = listed[name] if whole else None

        in_threads(lambda item: check(*item), unchecked)
        return {entry.record.origin.source for entry, _ in unchecked if entry.rejected_listed is None}

    @classmethod
    def _load(cls, output: Output) -> Ledger | None:
        if not output.ledger.info().is_file:
            return None
        content = output.ledger.read_bytes()
        try:
            stored = json.loads(content)
            checksum = stored.get("checksum", "")  # Format 1 has none.
            if (checksum or stored["format"] > 1) and checksum != _checksum(content.partition(b",")[2]):
                raise ValueError("wrong checksum")
            if stored["format"] > FORMAT:
                raise DocsieveError(f"A newer version of docsieve wrote {output.folder}. Use that, or a new --out.")
            entries = {
                record["origin"]["source"]: Entry.from_json(record, *rest) for record, *rest in stored["entries"]
            }
            setup = Setup(**stored["setup"])
            return cls(output, setup, stored["reclassify"], stored.get("searched_until", ""), entries, checksum)
        except ValueError, KeyError, TypeError, AttributeError:
            log.warning("%s is damaged, so the published results are read in its place", output.ledger)
            return None

    def _latest(self) -> Origin:
        return max((entry.record.origin for entry in self.entries.values()), key=lambda origin: origin.run)

    def _recover(self) -> None:
        """Rebuild what the footers do not say of their own files."""
        self.reclassify = self._latest().reclassifying
        passed = next((summary["run"] for summary in earlier_summaries(self.output) if not summary["exit_status"]), "")
        for entry in self.entries.values():
            if entry.record.origin.run <= passed:
                entry.settle("passed")

    def _reconcile(self) -> None:
        """Make the entries say what `predictions/` holds."""
        listed = _listing(self.output.predictions)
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
            if source in noted and noted[source].record.origin.run == record.origin.run:
                entry = noted[source]  # The file was widened, or OUT was copied.
                entry.record, entry.listed = replace(entry.record, columns=record.columns), listed[name]
            else:
                entry = Entry(record, listed=listed[name])
            self.entries[source] = entry


def answers_with_hashes(output: Output) -> Iterator[pa.Table]:
    """`id`, `source`, `row`, `label` and `text_hash` of every prediction. The last is null where it is lost."""
    for source, entry in Ledger.read(output).entries.items():
        record, start = entry.record, 0
        stored = record.hashes(output) if record.fingerprint else None
        hashes = pa.nulls(record.predicted, pa.uint64())
        if stored and stored.are_intact():
            hashes = integers(np.concatenate(list(stored.blocks())).view(np.int64)).view(pa.uint64())
        for table in read_tables(output.published(source).predictions, ["id", "source", "row", "label"]):
            yield table.append_column("text_hash", hashes.slice(start, len(table)))
            start += len(table)


def _listing(folder: Location) -> dict[str, SizeAndTime]:
    names = ((info.base_name, info) for info in folder.listing())
    return {name: (info.size, info.mtime_ns) for name, info in names if name != EMPTY and name[0] not in "._"}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
