"""`docsieve classify` against its peers: file to file, on the same cores, on distinct documents, in one run.

    pip install '.[benchmarks]'
    python benchmarks/classify_speed.py data/mr data/agnews --models out/accuracy --experts out/minilm
        [--released CHECKOUT] [--scaling]

`--models` has a default model for each corpus, by its name. `--experts` has one with a fine-tuned MiniLM-L6, whose
encoder and head the expert runs. With `--released`, that checkout's `classify` runs those models too. docsieve's time
is that of the whole command, on enough documents for start-up to be under a tenth of it, up to a limit. The peers'
start-up is not counted. Accuracy is on the test split.
"""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from docsieve import Classifier
from timing import timed

HERE = Path(__file__).parent
CORES = len(os.sched_getaffinity(0))
BUDGETS = (100, 8, 4, 2, 1, 0.5, 0.3)
MOST_BYTES = 600e6


class Corpus:
    def __init__(self, folder, work):
        self.folder, self.work = folder, work
        test = pq.read_table(folder / "test.parquet")
        self.test = test.take(np.random.default_rng(0).permutation(len(test)))

    def write(self, count):
        """The test texts over and over, each time with another closing word, so that no two are equal."""
        rounds, rows = np.divmod(np.arange(count), len(self.test))
        endings = pa.array([f" {number}" * bool(number) for number in range(rounds.max() + 1)]).take(rounds)
        texts = self.test["text"].cast(pa.large_string()).take(rows)
        texts = pc.binary_join_element_wise(texts, endings.cast(texts.type), pa.scalar("", texts.type))
        table = pa.table({"id": pa.array(np.arange(count)).cast(pa.string()), "text": texts})
        pq.write_table(table, self.work / "in.parquet", row_group_size=32_768)
        return self.work / "in.parquet"

    def accuracy(self, labels):
        return float(np.mean(np.array(labels) == np.array(self.test["label"].to_pylist())))

    def accuracy_at(self, model, budget):
        return self.accuracy(Classifier.load(model, budget=budget).classify(self.test["text"])["label"].to_pylist())

    def command(self, model, count, *flags, source=None, cores=None):
        shutil.rmtree(self.work / "out", ignore_errors=True)
        python = ["env", f"PYTHONPATH={source}/pipeline", sys.executable] if source else [sys.executable]
        arguments = ["classify", model, self.write(count), "--out", self.work / "out", *flags]
        return timed(*python, "-m", "docsieve", *arguments, cores=cores).seconds

    def speed(self, model, *flags, **where):
        """Documents a second, of a run that is made longer until start-up is under a tenth of it."""
        start_up, count = self.command(model, 2, *flags, **where), 2000
        most = int(MOST_BYTES * len(self.test) / self.test["text"].nbytes)
        while (seconds := self.command(model, count, *flags, **where)) < 10 * start_up and count < most:
            count = min(int(count * min(12 * start_up / max(seconds - start_up, 0.01), 25)), most)
        return count / seconds

    def peer(self, script, kind, model, count):
        source = self.folder / "train.parquet" if kind == "prepare" else self.write(count)
        output = timed(sys.executable, HERE / script, kind, model, self.work, source, self.work / "peer.parquet").output
        return kind == "prepare" or count / float(output.split()[-1])

    def peer_accuracy(self):
        return self.accuracy(pq.read_table(self.work / "peer.parquet")["label"][: len(self.test)].to_pylist())


def compare(corpus, model, expert_model, released):
    """Prints a row for each way of classifying, and gives docsieve's ratios."""

    def row(name, speed, accuracy):
        print(f"| {corpus.folder.name} | {name} | {speed:,.0f} | {accuracy:.2%} |", flush=True)
        return speed, accuracy

    def reported(folder, part):
        parts = json.loads((folder / "metrics.json").read_text())["parts"]
        return parts.get(part, parts["exact"])["accuracy"]

    corpus.peer("fasttext_peer.py", "prepare", "", 0)
    count = int(100e6 * len(corpus.test) / corpus.test["text"].nbytes)
    fasttext = row("fastText", corpus.peer("fasttext_peer.py", "predict", "", count), corpus.peer_accuracy())
    ngrams = row("--budget 100", corpus.speed(model, "--budget", 100), corpus.accuracy_at(model, 100))
    ratios = {"--budget 100 / fastText": ngrams[0] / fasttext[0]}
    if not expert_model.exists():
        return ratios

    corpus.peer("alternatives.py", "prepare", expert_model, 0)
    experts = {
        kind: corpus.peer("alternatives.py", kind, expert_model, 2000) for kind in ("onnx-int8", "openvino-int8")
    }
    kind = max(experts, key=experts.get)
    expert = row(f"expert ({kind})", experts[kind], reported(expert_model, "encoder"))
    default = row("default", corpus.speed(model), reported(model, "default"))
    print(f"| {corpus.folder.name} | --exact | | {reported(model, 'exact'):.2%} |")
    ratios["default / expert"] = default[0] / expert[0]
    for budget in BUDGETS:
        if (accuracy := ngrams[1] if budget == 100 else corpus.accuracy_at(model, budget)) >= expert[1]:
            matched = (
                ngrams
                if budget == 100
                else row(f"--budget {budget}", corpus.speed(model, "--budget", budget), accuracy)
            )
            ratios["as accurate / expert"] = matched[0] / expert[0]
            break
    if released:
        before = row("released", corpus.speed(expert_model, source=released), reported(expert_model, "default"))
        ratios["default / released"] = default[0] / before[0]
    return ratios


def scaling(corpus, model, count=20_000):
    """Each speed is the slope between a run of two texts and a long one, which leaves start-up out."""

    def slope(*flags, cores=None):
        short, long = (corpus.command(model, size, *flags, cores=cores) for size in (2, count))
        return count / (long - short)

    texts = pq.read_table(corpus.write(count))["text"]
    classifier, started = Classifier.load(model), time.perf_counter()
    classifier.classify(texts)
    bare = len(texts) / (time.perf_counter() - started)
    one, every = (slope("--engine", "local", cores=cores) for cores in (1, CORES))
    explained, ray = slope("--engine", "local", "--explain"), slope("--engine", "ray")
    print(f"{corpus.folder.name}, in documents a second:")
    print(f"  one core {one:,.0f}, {CORES} cores {every:,.0f} ({every / one:.2f} times)")
    print(f"  the bare loop {bare:,.0f}, on Ray {ray:,.0f} ({ray / bare:.0%})")
    print(f"  with --explain {explained:,.0f} ({every / explained - 1:+.0%} time)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, default=Path("out/accuracy"))
    parser.add_argument("--experts", type=Path, default=Path("out/minilm"))
    parser.add_argument("--released", type=Path)
    parser.add_argument("--scaling", action="store_true", help="instead, time cores, Ray and --explain")
    args = parser.parse_args()
    if not args.scaling:
        print("| Corpus | Run by | Documents a second | Accuracy |\n|---|---|---|---|")
    ratios = {}
    for folder in args.data:
        with TemporaryDirectory() as work:
            corpus, model = Corpus(folder, Path(work)), args.models / folder.name
            if args.scaling:
                scaling(corpus, model)
                continue
            for name, ratio in compare(corpus, model, args.experts / folder.name, args.released).items():
                ratios.setdefault(name, {})[folder.name] = ratio
    for name, found in ratios.items():
        each = ", ".join(f"{corpus} {ratio:.2f}" for corpus, ratio in found.items())
        print(f"{name}: {each}; geometric mean {geometric_mean(found.values()):.2f}")
