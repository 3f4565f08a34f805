"""Which results to set aside: those of an input that is gone, once most of its texts are in newer files.

Each input's record holds a sample of its texts' hashes. While the input is not listed, each newer file is searched for
that sample, once, whether or not that file is among tonight's inputs.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from docsieve.nightly.inputs import Inputs
from docsieve.nightly.job import Job
from docsieve.nightly.ledger import Entry, Ledger
from docsieve.nightly.output import in_threads
from docsieve.nightly.results import Record


def find_retirable(job: Job, ledger: Ledger, inputs: Inputs, *, prune: bool) -> list[str]:
    """With `prune`, every source that is gone."""
    entries = ledger.entries.values()
    unlisted = {source: entry for source, entry in ledger.entries.items() if source not in inputs.files}
    for source in ledger.entries.keys() - unlisted:
        ledger.entries[source].returned = None
    if unlisted and not prune:
        since = min([ledger.searched_until, *(_run(entry) for entry in unlisted.values() if entry.returned is None)])
        since = max(since, min(map(_run, unlisted.values())))
        _search(job, inputs, [entry.record for entry in entries if _run(entry) > since], list(unlisted.values()))
    if not prune:
        ledger.searched_until = max([ledger.searched_until, *map(_run, entries)])
    suspects = [
        source for source, entry in unlisted.items() if prune or _has_returned(entry) or inputs.is_superseded(source)
    ]
    return [source for source, gone in zip(suspects, in_threads(inputs.is_gone, suspects), strict=True) if gone]


def _search(job: Job, inputs: Inputs, newer: Sequence[Record], unlisted: Sequence[Entry]) -> None:
    """Note in each unlisted entry which of its sample is in a file that was published after it."""
    for entry in unlisted:
        entry.returned = entry.returned or 0
    samples = [_sample(entry.record) for entry in unlisted] if newer else []
    if not any(map(len, samples)):
        return
    wanted = np.unique(np.concatenate(samples))
    runs = sorted({record.origin.run for record in newer})
    last_seen = np.full(len(wanted), -1)  # As a position in `runs`.
    for record in sorted(newer, key=lambda record: record.origin.run):
        for hashes in _hashes(job, inputs, record):
            places = np.searchsorted(wanted, hashes).clip(max=len(wanted) - 1)
            last_seen[places[wanted[places] == hashes]] = bisect_left(runs, record.origin.run)
    for entry, sample in zip(unlisted, samples, strict=True):
        found = last_seen[np.searchsorted(wanted, sample)] >= bisect_right(runs, _run(entry))
        entry.returned = (entry.returned or 0) | int.from_bytes(np.packbits(found))


def _has_returned(entry: Entry) -> bool:
    return bool(entry.returned and 2 * entry.returned.bit_count() > len(_sample(entry.record)))


def _sample(record: Record) -> np.ndarray:
    """Distinct hashes. An input without any is looked for as a whole."""
    if record.fingerprint and record.predicted:
        return np.unique(record.fingerprint.sampled)
    return _as_hashes([record.identity] if record.rows else [])


def _hashes(job: Job, inputs: Inputs, record: Record) -> Iterator[np.ndarray]:
    """All that a sample could be found among."""
    yield _as_hashes([record.identity, record.stamp])
    if record.fingerprint:
        hashes = record.hashes(job.output)
        if not (intact := hashes.are_intact()) and (file := inputs.files.get(record.origin.source)):
            job.scan(file, hashes.store)
        if intact or hashes.are_intact():
            yield from hashes.blocks()


def _as_hashes(digests: Sequence[str]) -> np.ndarray:
    return np.array([int(digest, 16) for digest in digests], np.uint64)


def _run(entry: Entry) -> str:
    return entry.record.origin.run
