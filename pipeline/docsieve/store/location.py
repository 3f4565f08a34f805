"""A file or folder on a local disk or an object store, behind one small interface."""

import errno
import json
import os
import posixpath
import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store.outages import is_temporary
from docsieve.store.pacing import paced

_URI = re.compile(r"\s*([a-z][a-z0-9+.-]+)://([^?]*)(\?.*)?", re.DOTALL | re.IGNORECASE)
_AUTHORITY = re.compile(r"([\w.~%!$&'()*+,;=:-]*@)?[\w.~%-]*(:\d+)?", re.ASCII)


@dataclass(frozen=True)
class Location:
    """An absolute path and its file system. It pickles, so any worker can use one."""

    filesystem: fs.FileSystem = field(compare=False, repr=False)
    path: str
    scheme: str = ""

    @classmethod
    def of(cls, where: str | os.PathLike[str] | Location) -> Location:
        """From a local path, or a URI such as `s3://bucket/key`."""
        if isinstance(where, Location):
            return where
        text = os.fspath(where).removeprefix("file://")
        if not text:  # An unset shell variable, which would otherwise mean the working directory.
            raise DocsieveError("A path is an empty string. Name a file, a folder or a URI.")
        uri = _URI.fullmatch(text)
        if not uri:
            return cls(fs.LocalFileSystem(), os.path.realpath(os.path.expanduser(text)))
        scheme, path, options = uri[1].lower(), uri[2], uri[3] or ""
        authority, _, key = path.partition("/")
        filesystem, bucket = _open_store(scheme, authority, options, uri[0])
        return cls(filesystem, f"{bucket}/{key}".rstrip("/"), scheme)

    def __str__(self) -> str:
        """The same name from any working directory, without credentials."""
        return f"{self.scheme}://{self.path}" if self.scheme else self.path

    def __truediv__(self, name: str) -> Location:
        return self.at(posixpath.join(self.path, name))

    def at(self, path: str) -> Location:
        """Another absolute path on the same file system, such as one from a listing."""
        return Location(self.filesystem, path, self.scheme)

    @property
    def is_local(self) -> bool:
        return not self.scheme

    @property
    def is_addressable(self) -> bool:
        """False for a key with `//` in it, which Arrow lists and cannot open."""
        return self.is_local or "//" not in self.path

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Location:
        return self.at(posixpath.dirname(self.path))

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self._addressable_path())

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_dir(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def listing(self, *, recursive: bool = False) -> list[fs.FileInfo]:
        """What the folder holds, by path. Empty when there is no such folder."""
        selector = fs.FileSelector(self._addressable_path(), recursive=recursive, allow_not_found=True)
        return sorted(self.filesystem.get_file_info(selector), key=lambda info: info.path)

    def make_dir(self) -> None:
        if self.is_local:  # Object stores have no folders.
            os.makedirs(self.path, exist_ok=True)

    def remove(self) -> None:
        """Delete the file, or the folder and all that it holds. A missing one is no error."""
        with suppress(FileNotFoundError):
            (self.filesystem.delete_dir if self.is_dir() else self.filesystem.delete_file)(self.path)

    def move_to(self, target: Location) -> None:
        """Rename this file, replacing `target`, whose folder must exist on the same file system."""
        with target._paced():
            self.filesystem.move(self.path, target.path)

    def write_in_place(self, content: bytes) -> None:
        """Write with no rename and no fsync. A crash may leave the file cut short, so its reader must check it."""
        self.parent.make_dir()
        with self._paced(), self.filesystem.open_output_stream(self.path, compression=None) as stream:
            stream.write(content)

    def _addressable_path(self) -> str:
        if not self.is_addressable:
            raise OSError(errno.EINVAL, "A key with // in it cannot be opened. Copy it to a key without", str(self))
        return self.path

    def _paced(self) -> AbstractContextManager[None]:
        return nullcontext() if self.is_local else paced(str(self))

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """A stream whose bytes appear under this name whole, or not at all."""
        self.parent.make_dir()
        partial = self.parent / f".{uuid.uuid4().hex}.partial"
        try:
            with self.filesystem.open_output_stream(partial.path, compression=None) as stream:
                yield stream
            if self.is_local:
                with open(partial.path, "rb") as written:
                    os.fsync(written)
            partial.move_to(self)
        except BaseException:
            with suppress(OSError):
                partial.remove()
            raise

    def open(self) -> pa.NativeFile:
        """The file, for reading at any offset."""
        return self.filesystem.open_input_file(self._addressable_path())

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read())

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        with self.open() as stream:
            return pq.ParquetFile(stream).read(columns)

    def write_table(self, table: pa.Table) -> None:
        with self.writing() as stream:
            pq.write_table(table, stream, compression="zstd")

    def copy_to(self, target: Location) -> None:
        """Copy this file, or this folder's files. Each appears whole."""
        if self.is_dir():
            for info in self.listing():
                if not info.base_name.endswith(".partial"):  # What a killed writer left.
                    (self / info.base_name).copy_to(target / info.base_name)
            return
        with self.open() as source, target.writing() as stream:
            while block := source.read(1 << 24):
                stream.write(block)


def _open_store(scheme: str, authority: str, options: str, uri: str) -> tuple[fs.FileSystem, str]:
    """The file system and the bucket. The key bypasses the URI parser, and so keeps its spaces and percent signs.

    No error repeats the URI, or has Arrow's error as its cause: in a malformed URI, a secret may be anywhere.
    """
    cut_in_the_secret = scheme != "hdfs" and ":" in authority and "@" not in authority and "@" in uri
    if cut_in_the_secret or not _AUTHORITY.fullmatch(authority):
        raise DocsieveError(
            f"Cannot parse the {scheme}:// URI, which is not shown as it may hold credentials. "
            "Percent-encode a key and secret in it (/ is %2F), or pass them in environment variables."
        )
    store = f"{scheme}://{authority}{options}"
    try:
        filesystem, bucket = fs.FileSystem.from_uri(store)
    except (pa.ArrowException, OSError, ImportError, ValueError) as error:
        shown = f"{scheme}://{authority.rpartition('@')[2]}"
        reason = "Its options cannot be parsed." if "parse URI" in str(error) else str(error).replace(store, shown)
        raise (TemporaryError if is_temporary(error) else DocsieveError)(f"Cannot open {shown}: {reason}") from None
    return filesystem, bucket
