"""What each input file needs tonight. The listing settles that for most of them, and their content for the rest."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from docsieve.corpus.files import InputFile
from docsieve.engine.local import Engine
from docsieve.nightly.fingerprints import SAMPLE
from docsieve.nightly.inputs import Inputs
from docsieve.nightly.job import Failure, Job, Reuse, Scan
from docsieve.nightly.ledger import Entry, Ledger
from docsieve.nightly.tasks import read_each
from docsieve.progress import log


@dataclass
class Changes:
    """A file that is in none of these needs nothing."""

    new: list[InputFile] = field(default_factory=list)
    """To be classified."""
    doubtful: list[InputFile] = field(default_factory=list)
    """To be read, to find out. `compare_contents` empties this."""
    reused: list[Reuse] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    lost_rejected: set[str] = field(default_factory=set)
    """The sources whose rejected rows must be written again."""
    lost_hashes: set[str] = field(default_factory=set)


def compare_listing(ledger: Ledger, inputs: Inputs) -> Changes:
    changes = Changes(lost_rejected=ledger.check_rejected(), lost_hashes=_without_hashes(ledger))
    if beyond_repair := sorted(changes.lost_rejected - inputs.files.keys()):
        log.warning("The rejected rows of %s are lost. Name it as an input to restore them.", beyond_repair[0])
    damaged = changes.lost_rejected | changes.lost_hashes
    sizes = {entry.record.origin.size for entry in ledger.entries.values() if not ledger.is_outdated(entry)}
    for source, file in inputs.files.items():
        entry = ledger.entries.get(source)
        if entry and entry.record.rows and not file.size:
            message = (
                f"{source} is empty, and had {entry.record.rows:,} rows. Its results are kept. Restore or delete it."
            )
            changes.failures.append(Failure(source, message, retry=False))
        elif source in damaged or not _seems_done(ledger, file):
            (changes.doubtful if file.size in sizes else changes.new).append(file)
    return changes


def compare_contents(
    job: Job, ledger: Ledger, inputs: Inputs, changes: Changes, engine: Engine, *, repair: bool = True
) -> None:
    """Sort the doubtful files. The entries of those that prove unchanged are brought up to date."""
    files, changes.doubtful = changes.doubtful, []
    stores = {
        file.source: job.output.hashes_of(file.source, ledger.entries[file.source].record.origin.run)
        for file in files
        if repair and file.source in changes.lost_hashes
    }
    items = [(file, stores.get(file.source)) for file in files]
    scans = read_each("Comparing contents", lambda item: job.scan(*item), items, files, engine)

    unmatched: list[tuple[InputFile, Scan]] = []
    for file, scan in zip(files, scans, strict=True):
        entry = ledger.entries.get(file.source)
        if isinstance(scan, Failure):
            if file.source in changes.lost_rejected or not _seems_done(ledger, file):
                changes.failures.append(scan)
        elif entry and not ledger.is_outdated(entry) and entry.record.identity in _identities(scan):
            known = entry.record.fingerprint or scan.record.fingerprint
            if known == scan.record.fingerprint:
                origin = entry.record.origin._replace(size=file.size, mtime_ns=file.mtime_ns, version=file.version)
                entry.record = replace(entry.record, origin=origin, fingerprint=known)
            if known != scan.record.fingerprint or file.source in changes.lost_rejected:
                changes.reused.append(Reuse(file, scan.fields, entry.record.origin, known == scan.record.fingerprint))
        else:
            unmatched.append((file, scan))
    if unmatched:
        _match_elsewhere(ledger, inputs, unmatched, changes)
        changes.new.sort(key=lambda file: file.source)


def _match_elsewhere(ledger: Ledger, inputs: Inputs, scans: list[tuple[InputFile, Scan]], changes: Changes) -> None:
    """A file was moved if its content has left another path, and copied if it is still there."""
    assert ledger.setup
    overwritten = {file.source for file in changes.new} | {file.source for file, _ in scans}
    originals: dict[str, Entry] = {}
    vacated: dict[str, list[Entry]] = defaultdict(list)
    for source, entry in ledger.entries.items():
        if entry.record.rows and not ledger.is_outdated(entry):
            if entry.record.origin.setup == ledger.setup.key and entry.record.fingerprint:
                originals[entry.record.identity] = entry
            if source in overwritten or source not in inputs.files:
                vacated[entry.record.identity].append(entry)

    def moved_from(identities: Collection[str]) -> Entry | None:
        for identity in identities:
            while vacated[identity]:
                entry = vacated[identity].pop()
                if entry.record.origin.source in overwritten or inputs.is_gone(entry.record.origin.source):
                    return entry
        return None

    for file, scan in scans:
        moved = moved_from(_identities(scan))
        if earlier := moved or originals.get(scan.record.identity):
            changes.reused.append(Reuse(file, scan.fields, earlier.record.origin, continues=bool(moved)))
        else:
            changes.new.append(file)


def _identities(scan: Scan) -> tuple[str, str]:
    """A record of the same content has one of these."""
    return scan.record.identity, scan.record.stamp


def _seems_done(ledger: Ledger, file: InputFile) -> bool:
    entry = ledger.entries.get(file.source)
    return entry is not None and entry.record.origin.describes(file) and not ledger.is_outdated(entry)


def _without_hashes(ledger: Ledger) -> set[str]:
    """The sources whose hashes are lost or, in format 1, were never taken. Only the same setup can read them again."""
    assert ledger.setup
    sizes = {info.path: info.size for info in ledger.output.hashes.listing()}
    records = (entry.record for entry in ledger.entries.values() if entry.record.origin.setup == ledger.setup.key)
    return {
        record.origin.source
        for record in records
        if record.fingerprint is None
        or (record.predicted > SAMPLE and sizes.get(record.hashes(ledger.output).store.path) != 8 * record.predicted)
    }
