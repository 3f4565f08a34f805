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
_STEPS = (Location, "writing"), (Location, "write_in_place"), (locks.FileLock, "check"), (locks.Lease, "check")

# Children start with the imports done, so that a kill lands in the work.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["docsieve.workflows.classify", "docsieve.classifier.classifier", "numba"])


class Trials:
    """An input with small files, a file in several parts, a compressed file of several batches and bad rows."""

    def __init__(self, model, root):
        self.model, self.root = str(model), Location.of(root)
        for seed in range(6):
            save(self.root / f"in/{seed}.csv", documents(40, seed, blank_every=20 * (seed % 2)))
        save(self.root / "in/1-large.jsonl", documents(1000, 20, blank_every=50))
        save(self.root / "in/3-packed.jsonl.gz", documents(4200, 21, blank_every=50))
        self.steps = self._finish("undisturbed")
        self.rows = _rows_by_source(read(self.root, out="undisturbed"))

    def kill_and_rerun(self, seed):
        """Kill soon after a random write or rename, so that the moments are spread out however busy the machine is.

        Returns how many files had been published by then, and the largest difference in confidence.
        """
        out, draw = f"killed-{seed}", random.Random(seed)
        with self._watching(out):
            (process, steps), last = self._start(out), draw.randint(1, self.steps)
            while steps.value < last and process.is_alive():
                time.sleep(0.001)
            time.sleep(draw.uniform(0, 0.005))
            process.kill()
            process.join()
            published = max(0, len((self.root / out / "predictions").listing()) - 1)
            self._finish(out)
        return published, difference(self.root, out, "undisturbed")

    def _start(self, out):
        steps = _PROCESSES.RawValue("i")
        process = _PROCESSES.Process(target=_run, args=(self.model, str(self.root), out, dict(os.environ), steps))
        process.start()
        return process, steps

    def _finish(self, out):
        process, steps = self._start(out)
        process.join()
        assert process.exitcode == 0
        return steps.value

    @contextmanager
    def _watching(self, out):
        """Whenever a reader looks, every file is whole, and holds all of one input's rows, once."""
        stop = threading.Event()

        def watch():
            while not stop.wait(0.05 if self.root.is_local else 0.5):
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


def _run(model, root, out, environment, steps):
    def counted(method):
        def wrapper(*arguments, **named):
            steps.value += 1
            return method(*arguments, **named)

        return wrapper

    for owner, name in _STEPS:
        setattr(owner, name, counted(getattr(owner, name)))
    os.environ.update(environment)
    tasks.TASK_BYTES, locks.LEASE_SECONDS = 30_000, LEASE_SECONDS
    assert night(model, root, out=out).exit_status == 0


def _rows_by_source(table):
    return {count["values"]: count["counts"] for count in pc.value_counts(table["source"]).to_pylist()}
