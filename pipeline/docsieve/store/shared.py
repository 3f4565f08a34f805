"""Telling whether a worker sees the same files as the driver."""

import socket
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from docsieve.errors import DocsieveError
from docsieve.store.location import Location

_MARK = ".disk-"


@dataclass(frozen=True)
class SharedPlaces:
    proofs: dict[Location, Location]
    """For each place on a disk, what must exist wherever that place is really the same."""

    @classmethod
    def mark(cls, places: Sequence[Location], read_only: bool = False) -> SharedPlaces:
        """On the driver. The first place, a folder, gets a file with a unique name: another node's own
        `~/.cache/docsieve` has the same path, and is not the same folder.
        """
        proofs = {place: place for place in places if place.is_local}
        if (folder := places[0]).is_local and not read_only:
            marks = (info.base_name for info in folder.listing() if info.base_name.startswith(_MARK))
            proofs[folder] = folder / next(marks, f"{_MARK}{uuid.uuid4().hex}")
            proofs[folder].write_bytes(b"")
        return cls(proofs)

    def check(self) -> None:
        """On a worker."""
        for place, proof in self.proofs.items():
            if not proof.exists():
                raise DocsieveError(
                    f"The node {socket.gethostname()} cannot see {place}. On a cluster, the data, the model, the "
                    "output and --cache-dir must be on a shared disk or an object store (s3://, gs://)."
                )
