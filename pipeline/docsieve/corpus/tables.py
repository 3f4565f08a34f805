"""Recognising Delta, Iceberg and Hudi tables. Their folders also hold deleted rows, so they are no plain files."""

import posixpath
import re
from collections.abc import Iterable

from pyarrow.fs import FileType

from docsieve.corpus.formats.delta import DeltaTable
from docsieve.errors import DocsieveError
from docsieve.store.location import Location
from docsieve.store.tree import Entry, is_folder

_ICEBERG_METADATA = re.compile(r".*\.metadata\.json(\.gz)?")


class Tables:
    """Finds the table that a folder belongs to. It asks the store only about folders that no listing has shown."""

    def __init__(self) -> None:
        self._subfolders: dict[Location, set[str]] = {}
        self._tables: dict[Location, DeltaTable | None] = {}
        self._by_root: dict[str, DeltaTable] = {}

    def note_listing(self, folder: Location, entries: Iterable[Entry], *, recursive: bool) -> None:
        self._subfolders.setdefault(folder, set())
        for entry in entries:
            if entry.type == FileType.Directory:
                subfolder = folder.at(entry.target)
                if subfolder.parent in self._subfolders:
                    self._subfolders[subfolder.parent].add(posixpath.basename(entry.target))
                if recursive:
                    self._subfolders.setdefault(subfolder, set())

    def around(self, folder: Location) -> DeltaTable | None:
        """The Delta table at this folder, or the nearest above it. An Iceberg or Hudi table is refused."""
        if folder not in self._tables:
            is_top = folder.parent.path in ("", folder.path)
            self._tables[folder] = self._at(folder) or (None if is_top else self.around(folder.parent))
        return self._tables[folder]

    def is_superseded(self, source: str) -> bool:
        """Whether this is a Parquet file in one of the Delta tables found, and not a current one."""
        folder = source
        while source.endswith(".parquet") and (folder := folder.rpartition("/")[0]):
            if folder in self._by_root:
                return source not in self._by_root[folder].files
        return False

    def _at(self, folder: Location) -> DeltaTable | None:
        if self._has(folder, "_delta_log"):  # First, as a Delta table may also publish the others' metadata.
            return self._by_root.setdefault(str(folder), DeltaTable.read(folder))
        if self._has(folder, ".hoodie"):
            raise _refusal(folder, "Hudi")
        metadata = (folder / "metadata").listing() if self._has(folder, "metadata") else []
        if any(_ICEBERG_METADATA.fullmatch(info.base_name) for info in metadata):
            raise _refusal(folder, "Iceberg")
        return None

    def _has(self, folder: Location, subfolder: str) -> bool:
        if folder in self._subfolders:
            return subfolder in self._subfolders[folder]
        return is_folder(folder / subfolder, if_denied=False)


def _refusal(folder: Location, kind: str) -> DocsieveError:
    return DocsieveError(
        f"{folder} is an Apache {kind} table, which docsieve cannot read: its files also hold deleted and superseded "
        "rows. Export its current rows as Parquet, and name that instead."
    )
