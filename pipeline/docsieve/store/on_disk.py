"""Local paths for libraries that cannot read or write an object store."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from docsieve.store.location import Location


@contextmanager
def scratch_folder() -> Iterator[Location]:
    with tempfile.TemporaryDirectory(prefix="docsieve-") as path:
        yield Location.of(path)


@contextmanager
def readable(source: Location) -> Iterator[Path]:
    """The file or folder itself when it is local, or else a temporary copy."""
    if source.is_local:
        yield Path(source.path)
        return
    with scratch_folder() as scratch:
        source.copy_to(scratch / source.name)
        yield Path(scratch.path, source.name)


@contextmanager
def writable(target: Location) -> Iterator[Path]:
    """An empty local folder whose files are copied into `target` at the end."""
    with scratch_folder() as scratch:
        yield Path(scratch.path)
        scratch.copy_to(target)
