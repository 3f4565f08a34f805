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
    markers: dict[Location, Location]
    """For each place on a disk, a path that exists only on the nodes that share that place."""

    @classmethod
    def mark(cls, places: Sequence[Location], read_only: bool = False) -> SharedPlaces:
        """On the driver. The first place, a folder, gets a file with a unique name: another node's own
        `~/.cache/docsieve` has the same path, and is not the same folder.
        """
        markers = {place: place for place in places if place.is_local}
        if (folder := places[0]).is_local and not read_only:
            existing = (info.base_name for info in folder.listing() if info.base_name.startswith(_MARK))
            markers[folder] = folder / next(existing, f"{_MARK}{uuid.uuid4().hex}")
            markers[folder].write_in_place(b"")
        return cls(markers)

    def check(self) -> None:
        """On a worker."""
        for place, marker in self.markers.items():
            if not marker.exists():
                raise DocsieveError(
                    f"The node {socket.gethostname()} cannot see {place}. On a cluster, the data, the model, the "
                    "output and --cache-dir must be on a shared disk or an object store (s3://, gs://)."
                )
