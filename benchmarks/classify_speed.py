"""`docsieve classify` against the same fine-tuned encoder run in other ways: file to file, on the same cores.

    pip install '.[benchmarks]'
    python benchmarks/classify_speed.py data/ohsumed data/mr --models out/accuracy [--scaling]

The models are those that benchmarks/accuracy.py leaves. docsieve's time is that of the whole command, on the test
texts repeated until its start-up is under a tenth of it. The others run a sample, and their start-up is not counted.
"""

import argparse
import json
import math
import os
import shutil
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
import torch

from docsieve import Classifier
from docsieve.training.device import has_bf16
from timing import DOCSIEVE, timed

ALTERNATIVES = Path(__file__).with_name("alternatives.py")
EXPERTS = ["onnx-int8", "openvino-int8", *["openvino-bf16"] * has_bf16(torch.device("cpu"))]
CORES = len(os.sched_getaffinity(0))


class Corpus:
    def __init__(self, folder, model, work):
        self.folder, self.model, self.work = folder, model, work
        test = pq.read_table(folder / "test.parquet")
        self.test = test.take(np.random.default_rng(0).permutation(len(test)))
        self.truth = dict(zip(test["id"].to_pylist(), test["label"].to_pylist(), strict=True))
        self.parts = json.loads((model / "metrics.json").read_text())["parts"]

    def write(self, count):
        """The test texts, over and over. Neither docsieve nor the others remember a text."""
        pq.write_table(self.test.take(np.arange(count) % len(self.test)), self.work / "in.parquet", row_group_size=4096)
        return self.work / "in.parquet"

    def enough(self, seconds, part, cores=CORES):
        """About as many texts as that part of the model classifies in that time."""
        return math.ceil(seconds * cores * 1e6 / 3600 / self.parts[part]["core_hours_per_million"])

    def accuracy(self, file):
        answers = pq.read_table(file, columns=["id", "label"]).to_pydict()
        return np.mean([self.truth[key] == label for key, label in dict(zip(*answers.values(), strict=True)).items()])

    def docsieve(self, count, *flags, cores=None):
        shutil.rmtree(self.work / "out", ignore_errors=True)
        return timed(
            DOCSIEVE, "classify", self.model, self.write(count), "--out", self.work / "out", *flags, cores=cores
        )

    def long_run(self, *flags, cores=None):
        """Documents a second, and the run. It is made longer until start-up is under a tenth of it."""
        start_up = self.docsieve(2, *flags, cores=cores).seconds
        count = max(self.enough(11 * start_up, "default", cores or CORES), len(self.test))
        while (run := self.docsieve(count, *flags, cores=cores)).seconds < 10 * start_up:
            count = math.ceil(count * 11 * start_up / (run.seconds - start_up))
        return count / run.seconds, run, count

    def alternative(self, kind, count):
        run = timed(
            sys.executable, ALTERNATIVES, kind, self.model, self.work, self.write(count), self.work / "other.parquet"
        )
        return count / float(run.output.split()[-1]), run, count


def compare(corpus, seconds):
    """Prints a row for each, and gives docsieve's ratios to the best expert and to the pipeline."""
    timed(sys.executable, ALTERNATIVES, "prepare", corpus.model, corpus.work, corpus.folder / "train.parquet", "")
    speeds, exact = {}, corpus.enough(seconds, "exact")
    for name in ("docsieve", *EXPERTS, "pipeline"):
        if name == "docsieve":
            speeds[name], run, count = corpus.long_run()
        else:
            speeds[name], run, count = corpus.alternative(name, exact // 2 if name == "pipeline" else exact * 3 // 2)
        accuracy = corpus.accuracy(corpus.work / ("out/predictions" if name == "docsieve" else "other.parquet"))
        cells = [f"{count:,}", f"{speeds[name]:,.0f}", f"{accuracy:.2%}", f"{run.megabytes:,.0f}"]
        print("|", " | ".join([corpus.folder.name, name, *cells]), "|", flush=True)
    return speeds["docsieve"] / max(speeds[name] for name in EXPERTS), speeds["docsieve"] / speeds["pipeline"]


def scaling(corpus, seconds):
    """Each speed is the slope between a run of two texts and a long one, which leaves start-up out."""

    def slope(seconds, *flags, cores=None):
        count = corpus.enough(seconds, "default", cores or CORES)
        short, long = (corpus.docsieve(size, *flags, cores=cores).seconds for size in (2, count))
        return count / (long - short)

    texts = pq.read_table(corpus.write(corpus.enough(seconds, "default")))["text"]
    classifier, started = Classifier.load(corpus.model), time.perf_counter()
    classifier.classify(texts)
    bare = len(texts) / (time.perf_counter() - started)
    one, every = (slope(seconds, "--engine", "local", cores=cores) for cores in (1, CORES))
    explained, ray = slope(seconds, "--engine", "local", "--explain"), slope(5 * seconds, "--engine", "ray")
    print(f"{corpus.folder.name}, in documents a second:")
    print(f"  one core {one:,.0f}, {CORES} cores {every:,.0f} ({every / one:.2f} times)")
    print(f"  the bare loop {bare:,.0f}, on Ray {ray:,.0f} ({ray / bare:.0%})")
    print(f"  with --explain {explained:,.0f} ({every / explained - 1:+.0%} time)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, default=Path("out/accuracy"))
    parser.add_argument("--seconds", type=float, default=12, help="about how long each sample runs")
    parser.add_argument("--scaling", action="store_true", help="instead, time cores, Ray and --explain")
    args = parser.parse_args()
    if not args.scaling:
        print("| Corpus | Run by | Documents | A second | Accuracy on those | Peak MB |\n|---|---|---|---|---|---|")
    ratios = {}
    for folder in args.data:
        with TemporaryDirectory() as work:
            corpus = Corpus(folder, args.models / folder.name / "model", Path(work))
            if args.scaling:
                scaling(corpus, args.seconds)
            else:
                ratios[folder.name] = compare(corpus, args.seconds), corpus.parts
    if ratios:
        print(
            "\n| Corpus | Times the expert | Times the pipeline | Default | --exact | Encoder in fp32 |\n|" + "---|" * 6
        )
        for name, ((expert, common), parts) in ratios.items():
            scores = (f"{parts.get(key, parts['exact'])['accuracy']:.2%}" for key in ("default", "exact", "encoder"))
            print(f"| {name} | {expert:.1f} | {common:.1f} | {' | '.join(scores)} |")
        means = (geometric_mean(pair[side] for pair, _ in ratios.values()) for side in (0, 1))
        print("| Geometric mean | {:.1f} | {:.1f} | | | |".format(*means))
