"""From the files, folders, globs and URIs that a user names to a list of files, by listings alone."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from pyarrow.fs import FileType

from docsieve.corpus.files import InputFile
from docsieve.corpus.formats.delta import DeltaFile, DeltaTable
from docsieve.corpus.tables import Tables
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import log
from docsieve.store.digests import digest, file_digest
from docsieve.store.location import Location
from docsieve.store.outages import is_temporary
from docsieve.store.tree import Entry, children, descendants, entry_at, is_folder, is_within, wait_until_settled

_WILDCARD = re.compile(r"[*?[]")
# These are searched for in the path below the folder that was named.
_LITTER = re.compile(
    r"(^|/)(\.|__MACOSX/|_(SUCCESS|started_|committed_|(common_)?metadata$)|(Thumbs\.db|desktop\.ini)$)"
    r"|(\.crc|_\$folder\$)$"
)
_NOT_DATA = re.compile(
    r"(^|/)(_temporary/|_spark_metadata/|~\$|(README|LICEN[CS]E)(\.(md|rst|txt))?$)"
    r"|\.(tmp|part|partial|crdownload|_COPYING_)$",
    re.IGNORECASE,
)
_BESIDE_A_SAVED_DATASET = re.compile(r"(^|/)((dataset_infos?|dataset_dict|state)\.json|cache-\w+\.arrow)$")
_PART_OF_A_TABLE = re.compile(r"\.(parquet|orc|avro)$|/(_delta_log/|deletion_vector_[^/]*\.bin$)")


@dataclass(frozen=True)
class Inputs:
    files: list[InputFile]
    """Each file once, sorted by source. Files of unknown type stay in: reading them fails."""
    is_superseded: Callable[[str], bool]
    """Whether a source is a file that one of these inputs' Delta tables has removed from its log."""


def find_files(
    inputs: Sequence[str | Location], *, exclude: Sequence[str] = (), allow_empty: bool | None = None
) -> list[InputFile]:
    return find_inputs(inputs, exclude=exclude, allow_empty=allow_empty).files


def find_inputs(
    inputs: Sequence[str | Location], *, exclude: Sequence[str] = (), allow_empty: bool | None = None
) -> Inputs:
    """Every file that the inputs name. `allow_empty` is None for a command that has no such flag."""
    files: dict[str, InputFile] = {}
    tables = Tables()
    for where in inputs:
        if where == "":  # An unset shell variable, which would otherwise mean the working directory.
            raise DocsieveError("An input is an empty string. Name a file, a folder, a glob or a URI.")
        location = Location.of(where)
        try:
            search = _Search(location, os.path.basename(str(where)), exclude, tables)
            found = search.files()
            if not found and not search.names_a_superseded_file:  # As one of a shell's `table/*.parquet` may.
                search.refuse_empty(allow_empty)
        except (UnicodeDecodeError, UnicodeEncodeError) as error:
            raise DocsieveError(f"The file name {error.object!r} is not UTF-8. Rename the file.") from error
        except OSError as error:
            kind = TemporaryError if is_temporary(error) else DocsieveError
            raise kind(f"Cannot list {location}: {error}") from error
        files.update((file.source, file) for file in found)
    if inputs and not files and not allow_empty:
        search.refuse_empty(allow_empty)
    named_texts = [file for file in files.values() if file.alone and file.suffix == "txt"]
    if len(named_texts) > 1:  # As when a shell has expanded `*.txt`.
        files.update((file.source, replace(file, alone=False)) for file in named_texts)
    wait_until_settled(max((file.mtime_ns for file in files.values() if not file.location.is_local), default=0))
    return Inputs([files[source] for source in sorted(files)], tables.is_superseded)


def has_changed(file: InputFile) -> bool:
    """Whether the file has been changed, replaced or removed since it was listed. It takes one request."""
    if not file.location.is_addressable:
        return False
    now = entry_at(file.location)
    if isinstance(file, DeltaFile):  # A table never rewrites a data file.
        return now.type != FileType.File
    listed = (FileType.File, file.size, file.mtime_ns, file.version)
    return (now.type, now.size, now.mtime_ns, now.version) != listed


def content_digest(file: InputFile) -> str:
    """A hash of all that decides the file's rows: its bytes and, in a Delta table, what the log says about it."""
    of_bytes = file_digest(file.location)
    return digest([of_bytes, file.version]) if isinstance(file, DeltaFile) else of_bytes


class _Search:
    """One input: a file, a folder, or a glob, which is a folder and the pattern below it."""

    def __init__(self, location: Location, given_name: str, exclude: Sequence[str], tables: Tables) -> None:
        self._location, self._given_name, self._exclude, self._tables = location, given_name, exclude, tables
        self._root, self._top, self._pattern = location, entry_at(location), list[str]()
        while _WILDCARD.search(self._root.path) and not self._is_at_an_existing_path():
            self._pattern.insert(0, self._root.name)
            self._root = self._root.parent
            self._top = entry_at(self._root)
        self._excluded_some = False

    def files(self) -> list[InputFile]:
        if self._top.type == FileType.Unknown:
            raise DocsieveError(f"{self._root} is a pipe or a device. Save its content to a file, and name that.")
        if self._top.type == FileType.NotFound:
            return []
        if self._top.type == FileType.File:
            return [] if self._pattern else self._current(self._kept([self._named_file()]))
        files, passed_over = [], []
        for entry in sorted(self._matches(self._top, self._pattern or ["**"]), key=lambda entry: entry.path):
            relative = self._relative(entry.path)
            if entry.type == FileType.Directory or _LITTER.search(relative):
                continue
            if entry.type != FileType.File or _NOT_DATA.search(relative):
                passed_over.append(relative)
            elif entry.size or self._root.at(entry.target).is_addressable:
                files.append(self._file(entry, relative))
        if passed_over:
            more = f" and {len(passed_over) - 5} more" if len(passed_over) > 5 else ""
            names = ", ".join(passed_over[:5]) + more
            log.warning(
                "Passed over in %s, as notes, unfinished files, or dead or looping links: %s", self._root, names
            )
        return self._current(self._kept(_without_dataset_notes(files)))

    @property
    def names_a_superseded_file(self) -> bool:
        return self._tables.is_superseded(str(self._location)) and self._top.type == FileType.File

    def refuse_empty(self, allow_empty: bool | None) -> None:
        """No files is an error unless it is allowed. A missing folder or bucket always is: a disk may be unmounted."""
        if not self._root.is_local:
            needed = self._root.at(self._root.path.partition("/")[0])
        elif self._names_a_file():
            needed = self._root.parent
        else:
            needed = self._root
        if not is_folder(needed, if_denied=True):
            kind, fix = ("folder", "that its disk is mounted") if needed.is_local else ("bucket", "the endpoint")
            raise DocsieveError(
                f"No input files at {self._location}: the {kind} {needed} does not exist. Check the path, and {fix}."
            )
        if not allow_empty:
            fix = "--exclude leaves out all of its files." if self._excluded_some else "Check the path."
            flag = "" if allow_empty is None else " If that is normal, pass --allow-empty."
            raise DocsieveError(f"No input files at {self._location}. {fix}{flag}")

    def _is_at_an_existing_path(self) -> bool:
        """Such a path is no glob, whatever characters its name has."""
        return self._top.type == FileType.Directory if self._pattern else self._top.type != FileType.NotFound

    def _names_a_file(self) -> bool:
        """Of a path that does not exist, only the suffix can tell."""
        file = self._named_file()
        return not self._pattern and (self._top.type == FileType.File or bool(file.format) or file.suffix == "txt")

    def _named_file(self) -> InputFile:
        # Data versioning tools keep links whose targets are named by a hash, without a suffix.
        name = self._root.name if "." in self._root.name or not self._root.is_local else self._given_name
        return replace(self._file(self._top, name), alone=True)

    def _file(self, entry: Entry, relative: str) -> InputFile:
        entry.target.encode()  # Arrow can open only names in UTF-8.
        location = self._root.at(entry.target)
        return InputFile(location, str(location), entry.size, entry.mtime_ns, relative, version=entry.version)

    def _relative(self, path: str) -> str:
        return path[len(self._root.path) :].lstrip("/")

    def _matches(self, folder: Entry, pattern: list[str]) -> Iterator[Entry]:
        """The files that a glob's components match, and those in the folders that it matches."""
        head, *rest = pattern
        recursive = head == "**"  # One recursive listing, not one for each folder.
        entries = list((descendants if recursive else children)(self._root, folder))
        self._tables.note_listing(self._root.at(folder.target), entries, recursive=recursive)
        for entry in entries:
            if recursive:
                if not rest or _starts_with(entry.path[len(folder.path) :].strip("/").split("/"), pattern):
                    yield entry
            elif fnmatchcase(entry.name, head):
                if entry.type != FileType.Directory:
                    yield from [] if rest else [entry]
                elif is_within(folder.target, entry.target):
                    yield Entry(entry.path, entry.target, FileType.NotFound)
                else:
                    yield from self._matches(entry, rest or ["**"])

    def _kept(self, files: list[InputFile]) -> list[InputFile]:
        kept = [file for file in files if not any(_excludes(pattern, file) for pattern in self._exclude)]
        self._excluded_some |= len(kept) < len(files)
        return kept

    def _current(self, files: list[InputFile]) -> list[InputFile]:
        """Of a Delta table's files, only those that its log lists."""
        current, whole_tables = list[InputFile](), dict[Location, DeltaTable]()
        for file in files:
            table = self._tables.around(file.location.parent) if _PART_OF_A_TABLE.search(file.source) else None
            if table and not self._pattern and is_within(table.root.path, self._root.path):
                whole_tables[table.root] = table
            elif table and file.source in table.files:
                current.append(replace(table.files[file.source], relative=file.relative))
            elif not table:
                current.append(file)
        for table in whole_tables.values():  # From the log, so that a missing file fails and is not overlooked.
            prefix = self._relative(f"{table.root.path}/")
            current += self._kept([replace(file, relative=prefix + file.relative) for file in table.files.values()])
        return current


def _without_dataset_notes(files: list[InputFile]) -> list[InputFile]:
    """Leave out what Hugging Face's `save_to_disk` writes in a folder of Arrow files, or in the one above."""
    folders = {file.location.parent for file in files if file.source.endswith(".arrow")}
    folders |= {folder.parent for folder in folders}
    if not folders:
        return files
    return [
        file for file in files if not (file.location.parent in folders and _BESIDE_A_SAVED_DATASET.search(file.source))
    ]


def _excludes(pattern: str, file: InputFile) -> bool:
    """A pattern matches a file, or a folder that holds it. One without a slash ignores the folders above the input."""
    path = file.source if "/" in pattern.rstrip("/") else file.relative
    pattern = pattern.removeprefix("./").strip("/").removeprefix("**/")
    return fnmatchcase(f"/{path}/", f"*/{pattern}/*")


def _starts_with(names: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches this path, or a folder that holds it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_starts_with(names[skipped:], pattern[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], pattern[0]) and _starts_with(names[1:], pattern[1:])
