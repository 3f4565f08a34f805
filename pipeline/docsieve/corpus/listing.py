"""From the files, folders, globs and URIs that a user names to a list of files, by listings alone."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache

from pyarrow import fs

from docsieve.corpus.files import InputFile
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.store.location import Location

_WILDCARD = re.compile(r"[*?[]")
# Both are searched for in the path below the folder that was named.
_LITTER = re.compile(
    r"(^|/)(\.|__MACOSX/|_(SUCCESS|started_|committed_|(common_)?metadata$)|(Thumbs\.db|desktop\.ini)$)"
    r"|(\.crc|_\$folder\$)$"
)
_NOT_DATA = re.compile(
    r"(^|/)(_temporary/|_(delta_log|spark_metadata)/|~\$|(README|LICEN[CS]E)(\.(md|rst|txt))?$)"
    r"|\.(tmp|part|partial|crdownload|_COPYING_)$",
    re.IGNORECASE,
)


def find_files(
    inputs: Sequence[str | Location], *, exclude: Sequence[str] = (), allow_empty: bool = False
) -> list[InputFile]:
    """Every file that the inputs name, once, sorted by source. Files of unknown type stay in: reading them fails."""
    files: dict[str, InputFile] = {}
    for where in inputs:
        if where == "":  # An unset shell variable, which would otherwise mean the working directory.
            raise DocsieveError("An input is an empty string. Name a file, a folder, a glob or a URI.")
        try:
            found = list(_expand(where))
        except (UnicodeDecodeError, UnicodeEncodeError) as error:
            raise DocsieveError(f"The file name {error.object!r} is not UTF-8. Rename the file.") from error
        except OSError as error:
            raise DocsieveError(f"Cannot list {Location.of(where)}: {error}") from error
        kept = [file for file in found if not any(_excludes(pattern, file) for pattern in exclude)]
        if not kept and not allow_empty:
            fix = "--exclude leaves out all of its files." if found else "Check the path."
            raise DocsieveError(f"No input files at {Location.of(where)}. {fix} If that is normal, pass --allow-empty.")
        files.update((file.source, file) for file in kept)
    named_texts = [file for file in files.values() if file.alone and file.suffix == "txt"]
    if len(named_texts) > 1:  # As when a shell has expanded `*.txt`.
        files.update((file.source, replace(file, alone=False)) for file in named_texts)
    return [files[source] for source in sorted(files)]


def _excludes(pattern: str, file: InputFile) -> bool:
    """A pattern matches a file, or a folder that holds it. One without a slash ignores the folders above the input."""
    path = file.source if "/" in pattern.rstrip("/") else file.relative
    pattern = pattern.removeprefix("./").strip("/").removeprefix("**/")
    return fnmatchcase(f"/{path}/", f"*/{pattern}/*")


def _expand(where: str | Location) -> Iterator[InputFile]:
    location = Location.of(where)
    info = location.info()
    if info.type == fs.FileType.File:
        # Data versioning tools keep links whose targets are named by a hash, without a suffix.
        name = location.name if "." in location.name or not location.is_local else os.path.basename(str(where))
        yield InputFile(location, str(location), info.size, info.mtime_ns or 0, name, alone=True)
        return
    if info.type == fs.FileType.Unknown:
        raise DocsieveError(f"{location} is a pipe or a device. Save its content to a file, and name that.")
    root, pattern = location, list[str]()
    while _WILDCARD.search(root.path) and not root.is_dir():
        root, pattern = root.parent, [root.name, *pattern]
    passed_over = []
    real = cache(os.path.realpath)  # Or a link such as `latest` would make files count twice.
    for info in _matches(root, pattern) if pattern else root.listing(recursive=True):
        below = info.path[len(root.path) :].lstrip("/")
        if info.type == fs.FileType.Directory or _LITTER.search(below):
            continue
        if info.type != fs.FileType.File or _NOT_DATA.search(below):
            passed_over.append(below)
            continue
        file = root.at(os.path.join(real(os.path.dirname(info.path)), info.base_name) if root.is_local else info.path)
        if root.is_local and os.path.islink(file.path):
            file = Location.of(file.path)
        yield InputFile(file, str(file), info.size, info.mtime_ns or 0, below)
    if passed_over:
        names = ", ".join(passed_over[:5]) + (f" and {len(passed_over) - 5} more" if len(passed_over) > 5 else "")
        log.warning("Passed over in %s, as notes, unfinished files or dead links: %s", root, names)


def _matches(folder: Location, pattern: list[str]) -> Iterator[fs.FileInfo]:
    """The files that a glob's components match, and those in the folders that it matches."""
    head, *rest = pattern
    if head == "**":  # One recursive listing, not one for each folder.
        for info in folder.listing(recursive=True):
            if _starts_with(info.path[len(folder.path) :].strip("/").split("/"), pattern):
                yield info
        return
    for info in folder.listing():
        if not fnmatchcase(info.base_name, head):
            continue
        if info.type == fs.FileType.Directory:
            yield from _matches(folder.at(info.path), rest or ["**"])
        elif not rest:
            yield info


def _starts_with(names: list[str], pattern: list[str]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_starts_with(names[skipped:], pattern[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], pattern[0]) and _starts_with(names[1:], pattern[1:])
