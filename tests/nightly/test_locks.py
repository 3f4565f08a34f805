import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from docsieve.errors import TemporaryError
from docsieve.store import locks
from docsieve.store.location import Location
from docsieve.store.locks import hold


@pytest.fixture(autouse=True)
def short_lease(monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 6.0)


def test_a_held_lock_is_refused_and_a_released_one_is_free(root):
    with hold(root) as lock:
        with pytest.raises(TemporaryError, match="Another docsieve run"), hold(root):
            pass
        lock.check()
    with hold(root) as lock:
        lock.check()


def test_waiting_holders_take_turns(root):
    counter = root / "counter"
    counter.write_json(0)

    def add_one(_):
        with hold(root, wait=True):
            value = counter.read_json()
            time.sleep(0.05)
            counter.write_json(value + 1)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(4)))
    assert counter.read_json() == 4


def test_a_holder_learns_that_its_lock_was_deleted(root):
    with hold(root) as lock, pytest.raises(TemporaryError, match="lost its lock"):
        (root / ".lock").remove()
        for _ in range(100):
            lock.check()
            time.sleep(0.1)


def test_a_lease_that_is_not_renewed_is_taken_over_and_its_holder_knows(bucket, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2.0)
    monkeypatch.setattr(locks.Lease, "_keep_renewing", lambda self: None)
    folder = Location.of(bucket)
    with hold(folder) as stalled, hold(folder), pytest.raises(TemporaryError, match="not renewed"):
        stalled.check()
