"""Every command and the Python API, for each model, on a small and a large input. Seconds, start-up included.

    python benchmarks/commands.py data/sst2 [--cache-dir EMPTY]

The small input is 300 training texts and 100 to classify. The large one is the whole training file, and ten times the
test file. Settings are the defaults. PaSIG-S finds PaSIG's encoder in the cache, as it would for a user.
"""

import argparse
import re
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

from timing import DOCSIEVE, timed

MODELS = ("pasig", "pasig-s", "iigat")
API = """
import sys, time
import pyarrow.parquet as pq
texts = pq.read_table(sys.argv[2])["text"].to_pylist()
started = time.perf_counter()
from docsieve import Classifier
classifier = Classifier.load(sys.argv[1])
times = [time.perf_counter() - started]
for part in [*([text] for text in texts[:51]), texts]:
    started = time.perf_counter()
    classifier.predict(part)
    times.append(time.perf_counter() - started)
print(times[0], 1000 * sorted(times[1:-1])[25], times[-1])
"""


def write_inputs(data, folder, small):
    folder.mkdir()
    train, test = (pq.read_table(data / f"{split}.parquet") for split in ("train", "test"))
    if small:
        train, test = (
            table.take(np.random.default_rng(0).permutation(len(table))[:n]) for table, n in ((train, 300), (test, 100))
        )
    pq.write_table(train, folder / "train.parquet")
    pq.write_table(test, folder / "test.parquet")
    pq.write_table(test.take(np.arange(len(test) * (1 if small else 10)) % len(test)), folder.with_suffix(".parquet"))


def time_model(kind, data, cache):
    model, out, texts = data.with_suffix(f".{kind}"), data.with_suffix(f".{kind}-out"), data.with_suffix(".parquet")
    training = timed(DOCSIEVE, "train", data, "--model", kind, "--out", model, "--cache-dir", cache)
    stages = defaultdict(float)
    for stage, seconds in re.findall(r"^(.+): done in ([\d.]+) s$", training.log, re.MULTILINE):
        stages[f"train: {stage.lower()}"] += float(seconds)
    api = map(float, timed(sys.executable, "-c", API, model, texts).output.split())
    return {
        "train": training.seconds,
        **stages,
        "inspect": timed(DOCSIEVE, "inspect", data, "--cache-dir", cache).seconds if kind == MODELS[0] else None,
        "classify": timed(DOCSIEVE, "classify", model, texts, "--out", out).seconds,
        "classify, nothing new": timed(DOCSIEVE, "classify", model, texts, "--out", out).seconds,
        "evaluate": timed(DOCSIEVE, "evaluate", model, data).seconds,
        "export": timed(DOCSIEVE, "export", out, data.with_suffix(".csv")).seconds,
        **dict(zip(("Python: import and load", "Python: one document, ms", "Python: predict"), api, strict=True)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache-dir", help="to keep the stages for other benchmarks; by default a new one")
    parser.add_argument("--sizes", nargs="+", default=["small", "large"], choices=["small", "large"])
    args = parser.parse_args()
    columns = {}
    with TemporaryDirectory() as work:
        cache = args.cache_dir or Path(work, "cache")
        for size in args.sizes:
            write_inputs(args.data, Path(work, size), size == "small")
            columns |= {f"{kind}, {size}": time_model(kind, Path(work, size), cache) for kind in MODELS}
        others = {
            "--help": ["--help"],
            "cache": ["cache", "--cache-dir", cache],
            "fetch demo": ["fetch", "demo", "--out", f"{work}/demo"],
        }
        alone = {name: timed(DOCSIEVE, *command).seconds for name, command in others.items()}
    print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for row in sorted(
        dict.fromkeys(row for own in columns.values() for row in own), key=lambda row: not row.startswith("train")
    ):
        values = [own.get(row) for own in columns.values()]
        if not row.startswith("train:") or max(filter(None, values), default=0) >= 1:
            print("|", " | ".join([row, *("" if value is None else f"{value:.1f}" for value in values)]), "|")
    print("\n" + ", ".join(f"{name} {seconds:.1f} s" for name, seconds in alone.items()))
