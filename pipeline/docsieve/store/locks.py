"""One writer at a time in a folder. A dead holder's lock frees itself."""

import fcntl
import os
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from docsieve.errors import TemporaryError
from docsieve.progress import log
from docsieve.store.location import Location

LEASE_SECONDS = 60.0
"""A lease that has not been renewed for this long may be taken over."""


@contextmanager
def hold(folder: Location, *, wait: bool = False) -> Iterator[FileLock | Lease]:
    """Lock `folder`, through an entry named `.lock` in it. A held lock raises TemporaryError, unless `wait`."""
    with closing(_lock_of(folder)) as lock:
        lock.acquire(wait)
        yield lock


@contextmanager
def hold_if_free(folder: Location) -> Iterator[bool]:
    """Like `hold`, but it never waits, and yields whether it got the lock."""
    with closing(_lock_of(folder)) as lock:
        yield lock.try_acquire()


def _lock_of(folder: Location) -> FileLock | Lease:
    return FileLock(folder) if folder.is_local else Lease(folder)


class FileLock:
    """An flock, which the kernel releases when its process ends."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._path = (folder / ".lock").path
        self._descriptor: int | None = None

    def acquire(self, wait: bool) -> None:
        if self.try_acquire():
            return
        if not wait:
            raise _in_use(self._folder)
        log.info("Waiting for another run to finish with %s", self._folder)
        self._lock(fcntl.LOCK_EX)

    def try_acquire(self) -> bool:
        try:
            self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            return False
        return True

    def _lock(self, operation: int) -> None:
        while not self._is_held():  # The last holder may have deleted the folder, and this file with it.
            self.close()
            self._folder.make_dir()
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            fcntl.flock(self._descriptor, operation)

    def check(self) -> None:
        """Raise TemporaryError if the lock has been lost. Call it just before making anything visible."""
        if not self._is_held():
            raise _lost(self._folder, "its lock file was deleted")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _is_held(self) -> bool:
        try:
            return self._descriptor is not None and os.path.samestat(os.fstat(self._descriptor), os.stat(self._path))
        except FileNotFoundError:
            return False


class Lease:
    """A claim on an object store, which a thread renews.

    Each contender writes a claim of its own and then lists the claims. Listings are strongly consistent, so of two
    contenders at least one sees the other, and withdraws. Claims age by the store's clock, so machines' clocks need
    not agree.
    """

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._claim = folder / ".lock" / uuid.uuid4().hex
        self._interval = LEASE_SECONDS / 12
        self._trusted_until = 0.0
        self._closing = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def acquire(self, wait: bool) -> None:
        """A rival that renews its claim is alive. One that does not is waited out, so a rerun after a crash works."""
        first_seen: dict[str, int] = {}
        while rivals := self._contend():
            if not first_seen:
                log.info("%s is locked. Waiting to see whether the run that locked it is alive", self._folder)
            renewals = [first_seen.setdefault(name, written) != written for name, written in rivals.items()]
            if any(renewals) and not wait:
                raise _in_use(self._folder)
            time.sleep(self._interval * random.uniform(0.2, 0.6))
        self._renewer.start()

    def try_acquire(self) -> bool:
        """A dead rival counts as the holder until its claim expires."""
        if self._contend():
            return False
        self._renewer.start()
        return True

    def check(self) -> None:
        """Raise TemporaryError if the lease has been lost. Call it just before making anything visible."""
        if time.time() >= self._trusted_until:  # Not the monotonic clock, which stops while a machine sleeps.
            raise _lost(self._folder, "its lease was not renewed in time")

    def close(self) -> None:
        self._closing.set()
        if self._renewer.is_alive():
            self._renewer.join()
        with suppress(OSError):  # It then expires.
            self._claim.remove()

    def _contend(self) -> dict[str, int]:
        """Try once. Returns when each rival's claim was written; if there are none, the lease is ours."""
        self._claim = self._claim.parent / uuid.uuid4().hex  # Under the old name it would look like a renewal.
        self._trusted_until = self._write_claim()
        claims = {info.base_name: info.mtime_ns for info in self._claim.parent.listing()}
        now = claims.pop(self._claim.name)
        rivals = {name: written for name, written in claims.items() if now - written <= LEASE_SECONDS * 1e9}
        for name in [self._claim.name] if rivals else claims:
            (self._claim.parent / name).remove()
        return rivals

    def _write_claim(self) -> float:
        """Returns the time until which the claim can be relied on."""
        started = time.time()
        self._claim.write_in_place(b"")
        # The last third is the margin for a request that is under way, and for the store's whole seconds.
        return started + LEASE_SECONDS * 2 / 3

    def _keep_renewing(self) -> None:
        while not self._closing.wait(self._interval):
            with suppress(OSError):  # The store may be back before the lease runs out.
                renewed_until = self._write_claim() if self._claim.exists() else 0.0
                # A renewal that lands late does not count: another run may have come and gone.
                self._trusted_until = renewed_until if time.time() < self._trusted_until else 0.0
            if time.time() >= self._trusted_until:
                return


def _in_use(folder: Location) -> TemporaryError:
    return TemporaryError(f"Another docsieve run is using {folder}. Try again when it has finished.")


def _lost(folder: Location, cause: str) -> TemporaryError:
    return TemporaryError(f"This run lost its lock on {folder}: {cause}. Finished work is kept; run it again.")
