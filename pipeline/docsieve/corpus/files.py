"""One input file, as a listing describes it."""

import re
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import unquote

from docsieve.corpus.formats import FORMATS, Format
from docsieve.store.location import Location

_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd", "xz": "xz", "zip": "zip"}
_PARQUET_CODECS = ("snappy", "brotli", "lz4")
_PARTITION = re.compile(r"(?:^|(?<=/))([^/=]+)=([^/]*)/")


@dataclass(frozen=True)
class InputFile:
    location: Location
    source: str
    """Names the file in the same way from any working directory."""
    size: int
    mtime_ns: int
    relative: str
    """Its path below the folder that was named, or below a glob's fixed beginning. Else its name."""
    alone: bool = False
    """It was named by its own path, and no other `.txt` file was."""
    version: str = ""
    """What else the store offers to tell two contents of one size and time apart, such as inode and change time."""
    read_by: ClassVar[Format | None] = None
    """For a kind of file that its format alone does not explain, such as a Delta table's."""

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that Hive and Spark keep in the names of folders, such as `label=billing/`."""
        found = _PARTITION.findall(self.source) + _PARTITION.findall(self.relative)
        return {unquote(name): None if cell == "__HIVE_DEFAULT_PARTITION__" else unquote(cell) for name, cell in found}

    @property
    def folder(self) -> str | None:
        """The first folder of `relative`: the class, if this is a text file."""
        return self.relative.partition("/")[0] if "/" in self.relative else None

    @property
    def compression(self) -> str | None:
        return _COMPRESSIONS.get(self.relative.lower().rpartition(".")[2])

    @property
    def suffix(self) -> str:
        """In lower case, without the dot, and before that of any compression. Empty when there is none."""
        suffixes = self.relative.lower().rpartition("/")[2].split(".")[1:]
        if suffixes and (self.compression or suffixes[-1] in _PARQUET_CODECS):
            suffixes.pop()
        return suffixes[-1] if suffixes else ""

    @property
    def format(self) -> str | None:
        """None when the name does not settle it."""
        suffix = self.suffix
        return next((name for name, kind in FORMATS.items() if suffix in kind.suffixes), None)
