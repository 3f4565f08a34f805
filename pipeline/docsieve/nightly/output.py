"""What an output folder holds, and where."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from docsieve.errors import DocsieveError
from docsieve.store.digests import digest
from docsieve.store.location import Location

THREADS = 16
EMPTY = "empty.parquet"
"""A file with no rows, so that `predictions/` and `rejected/` can always be read as tables."""


def file_name(source: str) -> str:
    """The one name under which an input file's results are published, so that new ones replace old ones."""
    return f"{digest(source)}.parquet"


def in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map a function that mostly waits, for an object store's answer or for a disk to sync."""
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(function, items))


@dataclass(frozen=True)
class ResultFiles:
    """Where one input file's results are. The second file exists only if a row was rejected."""

    predictions: Location
    rejected: Location


@dataclass(frozen=True)
class Output:
    folder: Location

    @cached_property
    def predictions(self) -> Location:
        return self.folder / "predictions"

    @cached_property
    def rejected(self) -> Location:
        return self.folder / "rejected"

    @cached_property
    def retired(self) -> Location:
        """Results that were set aside, in a folder for each run."""
        return self.folder / "retired"

    @cached_property
    def runs(self) -> Location:
        return self.folder / "runs"

    @cached_property
    def private(self) -> Location:
        """The lock, unfinished work, and what can be rebuilt from the inputs and the published results."""
        return self.folder / "_docsieve"

    @cached_property
    def ledger(self) -> Location:
        return self.private / "ledger.json"

    @cached_property
    def staging(self) -> Location:
        return self.private / "staging"

    @cached_property
    def checkpoints(self) -> Location:
        return self.private / "checkpoints"

    @cached_property
    def hashes(self) -> Location:
        return self.private / "hashes"

    def published(self, source: str) -> ResultFiles:
        name = file_name(source)
        return ResultFiles(self.predictions / name, self.rejected / name)

    def set_aside(self, source: str, run: str) -> ResultFiles:
        return Output(self.retired / run).published(source)

    def staged(self, source: str, run: str) -> ResultFiles:
        """Named by run, so that workers which outlive a killed run write where no later run looks."""
        stem = f"{run}-{digest(source)}"
        return ResultFiles(self.staging / f"{stem}.predictions", self.staging / f"{stem}.rejected")

    def hashes_of(self, source: str, run: str) -> Location:
        """The hashes of all the texts of a large input, as that run read them."""
        return self.hashes / f"{run}-{digest(source)}"

    def export_note(self, target: Location) -> Location:
        """Holds the digest of what was last exported to `target`."""
        return self.private / "exports" / digest(str(target))

    def holds_results(self) -> bool:
        return (self.predictions / EMPTY).exists()

    def refuse_if_foreign(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise DocsieveError(f"{self.folder} is a file. Give --out a folder; `docsieve export` makes one file.")
        names = [info.base_name for info in self.folder.listing()]
        others = [name for name in names if not name.startswith(".") and name != "lost+found"]
        if others and self.private.name not in names and not self.holds_results():
            raise DocsieveError(
                f"{self.folder} holds files that docsieve did not write, such as {others[0]}. "
                "Give --out a new or empty folder."
            )

    def repair_private(self) -> None:
        """Remove a file that stands where a folder belongs, or the reverse. On an object store they do not clash."""
        if self.folder.is_local:
            for folder in (self.private, self.staging, self.checkpoints, self.hashes):
                if folder.exists() and not folder.is_dir():
                    folder.remove()
            stored = (*self.checkpoints.listing(), *self.hashes.listing())
            others = (self.private.at(info.path) for info in stored if not info.is_file)
            for file in (self.ledger, self.private / ".lock", *others):
                if file.is_dir():
                    file.remove()
