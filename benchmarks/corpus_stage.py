"""CPU time and peak memory of reading a corpus: python benchmarks/corpus_stage.py

Each case runs in a process of its own, on generated texts of 30 words, with an empty cache.
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from docsieve.config.settings import Settings
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.store.location import Location

CASES = [(200, 0), (2000, 0), (200, 100_000), (200, 1_000_000)]  # Classes of 20 rows, and unlabelled texts.


def write(file, rows, classes, seed):
    draw, words = np.random.default_rng(seed), pa.array([f"w{number}" for number in range(20_000)])
    with pq.ParquetWriter(file, pa.schema({"text": pa.string(), "label": pa.int64()})) as writer:
        for start in range(0, rows, 20_000):
            count = min(20_000, rows - start)
            lists = pa.ListArray.from_arrays(
                30 * np.arange(count + 1), words.take(draw.integers(20_000, size=30 * count))
            )
            writer.write(pa.table({"text": pc.binary_join(lists, " "), "label": np.arange(count) % classes}))
    return Location.of(file)


def measure(classes, unlabelled):
    with tempfile.TemporaryDirectory() as folder:
        labelled = write(Path(folder, "train.parquet"), 20 * classes, classes, 0)
        pool = [write(Path(folder, "pool.parquet"), unlabelled, 1, 1)] if unlabelled else []
        started = time.process_time()
        read_corpus(LocalEngine(), Cache.at(f"{folder}/cache"), TrainingData((labelled,), tuple(pool)), Settings())
        return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    print("| Classes | Labelled rows | Unlabelled rows | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        for classes, unlabelled in CASES:
            seconds, megabytes = processes.submit(measure, classes, unlabelled).result()
            print(f"| {classes:,} | {20 * classes:,} | {unlabelled:,} | {seconds:.1f} | {megabytes:.0f} |")
