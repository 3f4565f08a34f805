"""One input file, as a listing describes it."""

from dataclasses import dataclass

from docsieve.config.reading import Format
from docsieve.store.location import Location

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    "csv": "csv",
}
_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd", "xz": "xz"}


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
        suffixes = self.relative.lower().rpartition("/")[2].split(".")[1 : -1 if self.compression else None]
        return suffixes[-1] if suffixes else ""

    @property
    def format(self) -> Format | None:
        """None when the name does not settle it."""
        return _FORMATS.get(self.suffix)
