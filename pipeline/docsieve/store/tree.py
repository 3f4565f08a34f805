"""What a folder holds, with each file's version, and with symbolic links followed but never in a loop."""

import errno
import os
import posixpath
import stat
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from pyarrow.fs import FileInfo, FileType

from docsieve.store.location import Location
from docsieve.store.outages import is_temporary

_STORE_CLOCK_SECONDS = 1.5  # S3 keeps times in whole seconds. The rest allows for a difference between clocks.


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    """As it was reached, through any links."""
    target: str
    """With links resolved."""
    type: FileType
    """`NotFound` also stands for a dead link, and for a link to a folder that contains it."""
    size: int = 0
    mtime_ns: int = 0
    version: str = ""
    """On a disk, the inode and the change time: unlike the modification time, no program can set them.

    Empty on an object store, which sets the modification time itself. See `wait_until_settled`.
    """

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


def entry_at(location: Location) -> Entry:
    return _on_disk(location.path, location.path) if location.is_local else _in_store(location.info())


def children(store: Location, folder: Entry) -> list[Entry]:
    """The files and folders directly in `folder`, which is on the file system of `store`."""
    if not store.is_local:  # Arrow shows a key such as `folder//a` as the folder itself.
        return [_in_store(info) for info in store.at(folder.path).listing() if info.path.rstrip("/") != folder.path]
    try:
        with os.scandir(folder.target) as found:
            targets = {one.name: os.path.realpath(one.path) if one.is_symlink() else one.path for one in found}
    except FileNotFoundError:  # Removed since its parent was listed, as a writer's temporary folder is.
        return []
    return [_on_disk(posixpath.join(folder.path, name), targets[name]) for name in sorted(targets)]


def descendants(store: Location, top: Entry) -> Iterator[Entry]:
    """All below `top`. On a disk, hidden folders are not entered, and no folder is entered twice."""
    if not store.is_local:
        yield from map(_in_store, store.at(top.path).listing(recursive=True))
        return
    folders, entered = deque([top]), set()
    while folders:
        if (folder := folders.popleft()).target in entered:
            continue
        entered.add(folder.target)
        for entry in children(store, folder):
            if entry.type != FileType.Directory or entry.name.startswith("."):
                yield entry
            elif is_within(folder.target, entry.target) or is_within(top.target, entry.target):
                yield Entry(entry.path, entry.target, FileType.NotFound)
            else:
                yield entry
                is_link = entry.target != posixpath.join(folder.target, entry.name)
                (folders.append if is_link else folders.appendleft)(entry)  # A folder's own name comes before a link's.


def is_folder(location: Location, *, if_denied: bool) -> bool:
    """A store often grants access to one prefix, and will not say what is above it."""
    try:
        return location.is_dir()
    except OSError as error:
        if is_temporary(error):
            raise
        return if_denied


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def wait_until_settled(mtime_ns: int) -> None:
    """Wait until an object written at that time can no longer be replaced without its time changing.

    Whatever is read afterwards is told apart by size and time alone. That saves a request for each object's ETag,
    which Arrow's listings do not give.
    """
    if (wait := mtime_ns / 1e9 + _STORE_CLOCK_SECONDS - time.time()) > 0:
        time.sleep(min(wait, _STORE_CLOCK_SECONDS))


def _in_store(info: FileInfo) -> Entry:
    return Entry(info.path, info.path, info.type, info.size or 0, info.mtime_ns or 0)


def _on_disk(path: str, target: str) -> Entry:
    try:
        found = os.stat(target)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return Entry(path, target, FileType.NotFound)
        raise
    if not stat.S_ISREG(found.st_mode):
        return Entry(path, target, FileType.Directory if stat.S_ISDIR(found.st_mode) else FileType.Unknown)
    return Entry(path, target, FileType.File, found.st_size, found.st_mtime_ns, f"{found.st_ino}:{found.st_ctime_ns}")
