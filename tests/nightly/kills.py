"""Real runs, killed with SIGKILL while a reader watches. The tests make a few, and benchmarks/nightly_kills.py many."""

import multiprocessing
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from docsieve.nightly import tasks
from docsieve.store import locks
from docsieve.store.location import Location
from nightly.nights import difference, documents, night, read, save

LEASE_SECONDS = 5.0

# Children start with torch imported, so that a kill lands in the work and not in the imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["docsieve.classifier.classifier", "docsieve.classifier.pasig", "nightly.kills"])


class Trials:
    """An input with small files, a file in several parts, a compressed file of several batches and bad rows."""

    def __init__(self, model, root):
        self.model, self.root = str(model), Location.of(root)
        for seed in range(8):
            save(self.root / f"in/small-{seed}.csv", documents(40, seed, blank_every=20 * (seed % 2)))
        save(self.root / "in/large.jsonl", documents(1500, 20, blank_every=50))
        save(self.root / "in/packed.jsonl.gz", documents(4500, 21, blank_every=50))
        self.seconds = self._finish("undisturbed")
        self.rows = _rows_by_source(read(self.root, out="undisturbed"))

    def kill_and_rerun(self, seed):
        """Returns how many files were published when the kill came, and the largest difference in confidence."""
        out = f"killed-{seed}"
        with self._watching(out):
            process = self._start(out)
            process.join(random.Random(seed).uniform(0, self.seconds))
            process.kill()
            process.join()
            published = max(0, len((self.root / out / "predictions").listing()) - 1)
            self._finish(out)
        return published, difference(self.root, out, "undisturbed")

    def _start(self, out):
        process = _PROCESSES.Process(target=_run, args=(self.model, str(self.root), out, dict(os.environ)))
        process.start()
        return process

    def _finish(self, out):
        process = self._start(out)
        started = time.monotonic()
        process.join()
        assert process.exitcode == 0
        return time.monotonic() - started

    @contextmanager
    def _watching(self, out):
        """Whenever a reader looks, every file is whole, and holds all of one input's rows, once."""
        stop = threading.Event()

        def watch():
            while not stop.wait(0.02 if self.root.is_local else 0.2):
                folder = self.root / out / "predictions"
                if tables := [folder.at(info.path).read_table(["source"]) for info in folder.listing()]:
                    assert _rows_by_source(pa.concat_tables(tables)).items() <= self.rows.items()

        with ThreadPoolExecutor(1) as thread:
            reader = thread.submit(watch)
            try:
                yield
            finally:
                stop.set()
            reader.result()


def _run(model, root, out, environment):
    os.environ.update(environment)
    tasks.TASK_BYTES, locks.LEASE_SECONDS = 30_000, LEASE_SECONDS
    assert night(model, root, out=out).exit_status == 0


def _rows_by_source(table):
    return {count["values"]: count["counts"] for count in pc.value_counts(table["source"]).to_pylist()}
