"""The stage cache: one folder per result, named by a digest of all that produced it.

A run pins each entry that it uses, with an empty file in its own folder under `runs/`, and holds one lock on that
folder. Pruning spares pinned entries. A killed run's lock frees itself, and its pins then count for nothing.
"""

import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from docsieve.install import docsieve_version, installed_version
from docsieve.progress import log
from docsieve.store.digests import digest
from docsieve.store.location import Location
from docsieve.store.locks import hold, hold_if_free

_ENTRY = re.compile(r"([a-z-]+)-[0-9a-f]{32}")
_DONE = "done.json"  # Written last, and again when the entry is used, so that its time is the last use.
_LAST_USE_PRECISION_SECONDS = 60


@dataclass(frozen=True)
class Entry:
    folder: Location
    stage: str
    size: int
    last_used: float
    finished: bool


@dataclass(frozen=True)
class Cache:
    """It pickles, and a worker's copy pins entries on behalf of the driver's run."""

    root: Location
    _pins: Location | None = field(default=None, compare=False, repr=False)
    _used: set[Location] = field(default_factory=set, compare=False, repr=False)

    @classmethod
    def at(cls, where: str | None) -> Cache:
        """A cache that pins nothing. A run that reads stages uses `Cache.open`."""
        home = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "docsieve")
        return cls(Location.of(where or os.environ.get("DOCSIEVE_CACHE") or home))

    @classmethod
    @contextmanager
    def open(cls, where: str | None) -> Iterator[Cache]:
        """The cache for one run. Until the block ends, no entry that the run has used can be pruned."""
        root = cls.at(where).root
        pins = root / "runs" / uuid.uuid4().hex
        try:
            with hold(pins, wait=True):
                yield cls(root, pins)
        finally:
            with suppress(OSError):  # The next pruning removes it.
                pins.remove()

    def stage(self, name: str, code_version: int, inputs: Any, build: Callable[[Location], object]) -> Location:
        """The folder that `build` fills, built now unless it is there already.

        `inputs` must cover all that `build` reads: settings, digests of files, and the `name` of each upstream
        stage's folder. Raise `code_version` whenever the stage would give another result for the same inputs.
        After a crash `build` finds its earlier files, and may go on from them.
        """
        folder = self.root / f"{name}-{digest([code_version, _libraries(), inputs])}"
        first_use = folder not in self._used
        if first_use:
            self._pin(folder)  # Before looking for the entry: see `_remove`.
        built = self._build_if_missing(name, folder, build)
        if first_use and not built:
            log.info("Using the cached %s", name)
            self._note_use(name, folder)
        self._used.add(folder)
        return folder

    @contextmanager
    def scratch(self, name: str) -> Iterator[Location]:
        """A new folder that workers can reach, removed at the end. One that a killed run leaves can be pruned."""
        folder = self.root / f"{name}-{uuid.uuid4().hex}"
        self._pin(folder)
        try:
            _make_private(folder)
            yield folder
        finally:
            folder.remove()

    def entries(self) -> list[Entry]:
        found = []
        for info in self.root.listing():
            if match := _ENTRY.fullmatch(info.base_name):
                folder = self.root / info.base_name
                files = [file for file in folder.listing(recursive=True) if file.is_file]
                last_used = max((file.mtime_ns / 1e9 for file in files), default=0.0)
                size = sum(file.size for file in files)
                found.append(Entry(folder, match[1], size, last_used, (folder / _DONE).exists()))
        return found

    def prune(self, unused_for: float) -> list[Entry]:
        """Remove the entries that nothing has used for that many seconds, except those that a live run uses."""
        for info in (self.root / "runs").listing():
            with hold_if_free(self.root.at(info.path)) as ended:
                if ended:
                    self.root.at(info.path).remove()
        old = [entry for entry in self.entries() if not unused_for or time.time() - entry.last_used >= unused_for]
        pinned = self._pinned()
        removed = [entry for entry in old if entry.folder.name not in pinned and self._remove(entry)]
        if kept := len(old) - len(removed):
            log.info("Keeping %d entries that a run is using", kept)
        return removed

    def _build_if_missing(self, name: str, folder: Location, build: Callable[[Location], object]) -> bool:
        if (folder / _DONE).exists():
            return False
        with hold(self._lock(folder), wait=True):
            if (folder / _DONE).exists():
                return False
            _make_private(folder)
            build(folder)
            _mark_done(name, folder)
        return True

    def _note_use(self, name: str, folder: Location) -> None:
        """Of many workers that start together, at most one writes: object stores limit the writes to a key."""

        def is_due() -> bool:
            written = (folder / _DONE).info().mtime_ns
            return written is not None and time.time() - written / 1e9 > _LAST_USE_PRECISION_SECONDS

        if is_due():
            with hold_if_free(self._lock(folder)) as held:
                if held and is_due():
                    _mark_done(name, folder)

    def _remove(self, entry: Entry) -> bool:
        """A run pins and then looks for done.json. This removes done.json and then looks for pins.

        So either the pin is seen here, or the run finds the entry unfinished and waits for this lock.
        """
        with hold_if_free(self._lock(entry.folder)) as held:
            if not held:
                return False
            finished = (entry.folder / _DONE).exists()
            (entry.folder / _DONE).remove()
            if entry.folder.name in self._pinned():
                if finished:
                    _mark_done(entry.stage, entry.folder)
                return False
            entry.folder.remove()
            return True

    def _pin(self, folder: Location) -> None:
        if self._pins:  # A name of its own for each pin, as workers may pin one entry at the same moment.
            (self._pins / f"{folder.name}.{uuid.uuid4().hex}").write_in_place(b"")

    def _pinned(self) -> set[str]:
        return {info.base_name.partition(".")[0] for info in (self.root / "runs").listing(recursive=True)}

    def _lock(self, folder: Location) -> Location:
        return self.root / "locks" / folder.name


def _make_private(folder: Location) -> None:
    if folder.is_local:
        os.makedirs(folder.path, mode=0o700, exist_ok=True)  # It holds users' text.


def _mark_done(stage: str, folder: Location) -> None:
    (folder / _DONE).write_json({"stage": stage})


@cache
def _libraries() -> dict[str, str | None]:
    names = ("torch", "transformers", "tokenizers", "pyarrow", "scikit-learn", "nltk")
    return {"docsieve": docsieve_version()} | {name: installed_version(name) for name in names}
