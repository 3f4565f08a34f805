"""The share of a warm sweep that goes on training. Run: python benchmarks/sweep_overhead.py data/mr [--seeds 0]

The sweep is tune/pasig-sampling.yaml's 25 points, with the balanced preset and no test scores. The stages before the
network come from the cache, and every network is trained. The time is the whole command's, Ray's start included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq
import yaml

from docsieve.store.cache import Cache


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--preset", default="balanced")
    args = parser.parse_args()
    sweep = yaml.safe_load((Path(__file__).parents[1] / "tune/pasig-sampling.yaml").read_text())
    sweep |= {"data": args.data, "seeds": args.seeds, "study": False}
    sweep["settings"]["preset"] = args.preset
    cache, workers = Cache.at(None), len(os.sched_getaffinity(0))

    with tempfile.TemporaryDirectory() as scratch:

        def tune(name: str, content: dict[str, object]) -> float:
            Path(scratch, "sweep.yaml").write_text(yaml.safe_dump(content))
            started = time.monotonic()
            command = ["tune", f"{scratch}/sweep.yaml", f"--out={scratch}/{name}", f"--max-workers={workers}"]
            subprocess.run([sys.executable, "-m", "docsieve", *command], check=True, stdout=subprocess.DEVNULL)
            return time.monotonic() - started

        tune("warming", sweep | {"space": {"gnn.epochs": 1}, "seeds": args.seeds[:1]})
        before = {entry.folder for entry in cache.entries()}
        # An epoch limit that nothing reaches gives the networks keys that no earlier run has.
        sweep["settings"]["gnn.epochs"] = int(time.time())
        seconds = tune("grid", sweep)
        trials = pq.read_table(f"{scratch}/grid/trials.parquet").to_pydict()
    built = {entry.stage for entry in cache.entries() if entry.folder not in before}
    training, in_trials = sum(trials["training_seconds"]), sum(trials["seconds"])
    print(f"{len(trials['seed'])} trials on {workers} workers in {seconds:.0f} s. Stages built: {sorted(built)}")
    print(
        f"Training: {training / (workers * seconds):.0%} of the command's time, {training / in_trials:.0%} of trials'"
    )


if __name__ == "__main__":
    main()
