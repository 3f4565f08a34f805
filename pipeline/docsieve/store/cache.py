"""The stage cache: one folder per result, named by a digest of all that produced it."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

from docsieve.errors import TemporaryError
from docsieve.progress import log
from docsieve.store.digests import digest
from docsieve.store.location import Location
from docsieve.store.locks import hold

_ENTRY = re.compile(r"([a-z-]+)-[0-9a-f]{32}")
_DONE = "done.json"  # Written last, and again at each use, so that its time is the last use.


@dataclass(frozen=True)
class Entry:
    folder: Location
    stage: str
    size: int
    last_used: float
    finished: bool


@dataclass(frozen=True)
class Cache:
    root: Location
    _used: set[Location] = field(default_factory=set, compare=False, repr=False)

    @classmethod
    def at(cls, where: str | None) -> Cache:
        home = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "docsieve")
        return cls(Location.of(where or os.environ.get("DOCSIEVE_CACHE") or home))

    def stage(self, name: str, code_version: int, inputs: Any, build: Callable[[Location], object]) -> Location:
        """The folder that `build` fills, built now unless it is there already.

        `inputs` must cover all that `build` reads: settings, digests of files, and the `name` of each upstream
        stage's folder. Raise `code_version` whenever the stage would give another result for the same inputs.
        After a crash `build` finds its earlier files, and may go on from them.
        """
        folder = self.root / f"{name}-{digest([code_version, _libraries(), inputs])}"
        if not (folder / _DONE).exists():
            if folder.is_local:
                os.makedirs(folder.path, mode=0o700, exist_ok=True)  # It holds users' text.
            with hold(self._lock(folder), wait=True):
                if not (folder / _DONE).exists():
                    build(folder)
                    (folder / _DONE).write_json({"stage": name})
                    self._used.add(folder)
                    return folder
        if folder not in self._used:
            log.info("Using the cached %s", name)
        self._used.add(folder)
        (folder / _DONE).write_json({"stage": name})
        return folder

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
        """Remove the entries that nothing has used for that many seconds, except those being built."""
        removed = []
        for entry in self.entries():
            if time.time() - entry.last_used < unused_for:
                continue
            try:
                with hold(self._lock(entry.folder)):
                    (entry.folder / _DONE).remove()  # First, so that a half-removed entry never counts as finished.
                    entry.folder.remove()
                removed.append(entry)
            except TemporaryError:
                log.info("Keeping %s, which a run is building", entry.folder.name)
        return removed

    def _lock(self, folder: Location) -> Location:
        return self.root / "locks" / folder.name


@cache
def _libraries() -> dict[str, str]:
    names = ("docsieve", "torch", "transformers", "tokenizers", "pyarrow", "scikit-learn", "nltk")
    return {name: version(name) for name in names}
