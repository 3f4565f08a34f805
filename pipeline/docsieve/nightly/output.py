"""What an output folder holds, and where."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa

from docsieve.errors import DocsieveError
from docsieve.store.digests import digest
from docsieve.store.location import Location

PREDICTIONS = pa.schema(
    {
        "id": pa.string(),
        "label": pa.string(),
        "confidence": pa.float32(),
        "abstained": pa.bool_(),
        "words": pa.list_(pa.string()),
        "source": pa.string(),
        "row": pa.int64(),
        "model": pa.string(),
        "run": pa.string(),
    }
)

THREADS = 16
EMPTY = "empty.parquet"
"""A file with no rows, so that `predictions/` and `rejected/` can always be read as tables."""


def predictions_schema(keep: Sequence[str], several: bool) -> pa.Schema:
    """A kept column that has the name of one of ours, such as `label`, comes out as `input_label`."""
    names = [f"input_{name}" if name.lower() in PREDICTIONS.names else name for name in keep]
    if len({name.lower() for name in names}) < len(names):
        raise DocsieveError(f"--keep would give two columns the same name: {', '.join(names)}. Leave one out.")
    listed = ("label", "confidence") if several else ()
    ours = (field.with_type(pa.list_(field.type)) if field.name in listed else field for field in PREDICTIONS)
    return pa.schema([*ours, *(pa.field(name, pa.string()) for name in names)])


def file_name(source: str) -> str:
    """The one name under which an input file's results are published, so that new ones replace old ones."""
    return f"{digest(source)}.parquet"


def in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map a function that mostly waits, for an object store's answer or for a disk to sync."""
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(function, items))


@dataclass(frozen=True)
class Pair:
    """Where some rows' results are. The second file exists only if a row was rejected."""

    predictions: Location
    rejected: Location


@dataclass(frozen=True)
class Output:
    folder: Location

    @property
    def predictions(self) -> Location:
        return self.folder / "predictions"

    @property
    def rejected(self) -> Location:
        return self.folder / "rejected"

    @property
    def private(self) -> Location:
        """The lock, the ledger and unfinished work. It also marks the folder as docsieve's."""
        return self.folder / "_docsieve"

    @property
    def staging(self) -> Location:
        return self.private / "staging"

    @property
    def checkpoints(self) -> Location:
        return self.private / "checkpoints"

    def published(self, source: str) -> Pair:
        return Pair(self.predictions / file_name(source), self.rejected / file_name(source))

    def staged(self, source: str, run: str) -> Pair:
        """Named by run, so that workers which outlive a killed run write where no later run looks."""
        stem = f"{run}-{digest(source)}"
        return Pair(self.staging / f"{stem}.predictions", self.staging / f"{stem}.rejected")

    def checkpoint(self, key: str, rows: range) -> Pair:
        """Named by all that decides its content, so that any run may write it and any run may use it."""
        stem = f"{key}-{rows.start}-{rows.stop}"
        return Pair(self.checkpoints / f"{stem}.predictions", self.checkpoints / f"{stem}.rejected")

    def refuse_if_foreign(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise DocsieveError(f"{self.folder} is a file. Give --out a folder; `docsieve export` makes one file.")
        names = [info.base_name for info in self.folder.listing()]
        others = [name for name in names if not name.startswith(".") and name != "lost+found"]
        if others and self.private.name not in names:
            raise DocsieveError(
                f"{self.folder} holds files that docsieve did not write, such as {others[0]}. "
                "Give --out a new or empty folder."
            )
