import os
import pickle
import time
from importlib import metadata

import psutil
import pytest

from docsieve.store import cache as cache_module
from docsieve.store import locks
from docsieve.store.cache import Cache


def stage(cache, key):
    return cache.stage("tokens", 1, key, lambda folder: (folder / "data").write_json(key))


def pruned(where):
    return {entry.folder for entry in Cache.at(where).prune(0)}


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def where(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else f"{request.getfixturevalue('bucket')}/cache"


def test_pruning_spares_what_a_run_or_its_workers_use_until_it_ends(where):
    unused, reused = (stage(Cache.at(where), key) for key in ("unused", "reused"))
    with Cache.open(where) as cache, cache.scratch("saving") as scratch:
        (scratch / "model").write_json(0)
        on_worker = pickle.loads(pickle.dumps(cache))
        built = stage(on_worker, "built")
        assert stage(cache, "reused") == reused
        assert pruned(where) == {unused}
        assert (built / "data").exists() and (reused / "data").exists() and (scratch / "model").exists()
    assert pruned(where) == {reused, built}
    assert Cache.at(where).entries() == []


def test_a_killed_run_pins_nothing(where, monkeypatch):
    root = Cache.at(where).root
    folder = stage(Cache(root, root / "runs" / "killed"), "left")
    if not root.is_local:
        (root / "runs/killed/.lock/claim").write_in_place(b"")
        assert pruned(where) == set()
        monkeypatch.setattr(locks, "LEASE_SECONDS", -1.0)  # Every claim has expired.
        monkeypatch.setattr(locks.Lease, "_keep_renewing", lambda self: None)
    assert pruned(where) == {folder}
    assert not (root / "runs" / "killed").exists()


def test_an_entry_that_is_pinned_as_it_is_being_pruned_stays_finished(tmp_path, monkeypatch):
    folder = stage(Cache.at(str(tmp_path)), "raced")
    remove = Cache._remove
    with Cache.open(str(tmp_path)) as cache:
        monkeypatch.setattr(Cache, "_remove", lambda self, entry: stage(cache, "raced") and remove(self, entry))
        assert pruned(str(tmp_path)) == set()
    assert [(entry.folder, entry.finished) for entry in cache.entries()] == [(folder, True)]


def test_a_long_run_holds_no_more_descriptors_than_a_short_one(tmp_path):
    with Cache.open(str(tmp_path)) as cache:
        before = psutil.Process().num_fds()
        for key in range(20):
            stage(cache, key)
        assert psutil.Process().num_fds() <= before


def test_a_use_is_recorded_at_most_once_a_minute(tmp_path):
    done = stage(Cache.at(str(tmp_path)), "key") / "done.json"
    written = done.info().mtime_ns
    stage(Cache.at(str(tmp_path)), "key")
    assert done.info().mtime_ns == written
    os.utime(done.path, (time.time() - 90,) * 2)
    stage(Cache.at(str(tmp_path)), "key")
    assert done.info().mtime_ns >= written


def test_the_small_install_can_key_a_stage(monkeypatch):
    installed = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "7" if name == "docsieve-lite" else installed("absent"))
    libraries = cache_module._libraries.__wrapped__()
    assert (libraries["docsieve"], libraries["torch"]) == ("7", None)
