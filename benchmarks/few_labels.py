"""The tables of docs/few-labels.md.

    python benchmarks/few_labels.py accuracy data/clinc150:5 data/agnews:8 data/mr:8 [--pools none own data/imdb]
    python benchmarks/few_labels.py accuracy data/agnews:2,8,32,128,all --pools none       the learning curve
    python benchmarks/few_labels.py setfit data/clinc150:5 data/agnews:8 data/mr:8         needs `pip install setfit`
    python benchmarks/few_labels.py suggest data/clinc150:5
    python benchmarks/few_labels.py other data/clinc150:all
    python benchmarks/few_labels.py pool-size data/agnews:8

CORPUS:K is a folder with train.parquet and test.parquet, and the labels for each class. The training rows are shuffled
once. Draw d takes rows d x K to (d + 1) x K of each class, and the other training rows are its own pool. Each figure is
stored in --out as it is measured, so a stopped run goes on where it was.
"""

import argparse
import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

import docsieve
from docsieve import Classifier
from docsieve.cli import main as command
from timing import timed

DOCSIEVE = sys.executable, "-m", "docsieve"
NO_EXTRAS = {"report.costs": False, "report.tsne": False}  # They change no answer.
SUGGEST_ROUNDS = 2
OTHER = "out of scope"


@dataclass(frozen=True)
class Draw:
    corpus: Path
    each: int | None
    number: int
    out: Path
    exact: bool

    @cached_property
    def rows(self):
        table = pq.read_table(self.corpus / "train.parquet")
        return table.take(np.random.default_rng(0).permutation(len(table)))

    @cached_property
    def chosen(self):
        """Whether each row is labelled. A class that has run out of rows starts again from its first."""
        labels, chosen = self.rows["label"].to_numpy(), np.zeros(len(self.rows), bool)
        for label in set(labels):
            own = np.flatnonzero(labels == label)
            chosen[np.roll(own, -self.number * (self.each or 0))[: self.each]] = True
        return chosen

    @property
    def folder(self):
        return self.out / f"{self.corpus.name}-{self.each or 'all'}-{self.number}{'-exact' * self.exact}"

    def write(self, name, table):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, file)
        return file

    def labelled(self):
        return self.write("labelled.parquet", self.rows.filter(self.chosen))

    def pool(self):
        return self.write("pool.parquet", self.rows.filter(~self.chosen).select(["id", "text"]))

    def measured(self, name, measure):
        if not (file := self.folder / f"{name}.json").exists():
            found = measure()
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(found))
        return json.loads(file.read_text())

    def trained(self, name, chosen, unlabelled=None):
        """The test scores of `train` with default settings on those rows. The model stays in the folder `name`."""

        def measure():
            data = self.write(f"{name}-data/train.parquet", self.rows.filter(chosen)).parent
            shutil.copyfile(self.corpus / "test.parquet", data / "test.parquet")
            settings = NO_EXTRAS | {"cascade.enabled": not self.exact}
            docsieve.train(data, self.folder / name, unlabelled=unlabelled, engine="local", set=settings)
            metrics = json.loads((self.folder / name / "metrics.json").read_text())
            parts = {part: 100 * scores["accuracy"] for part, scores in metrics["parts"].items()}
            return {
                "accuracy": 100 * metrics["test"]["accuracy"],
                "macro-F1": 100 * metrics["test"]["macro_f1"],
                "reported": 100 * metrics["validation"]["accuracy"],
                "calibration error": metrics["test"]["calibration"]["error"],
                **parts,
                "mix - best part": parts["exact"] - 100 * max(metrics["accuracy_alone"]["test"].values()),
                "pool kept": bool(metrics["unlabelled"] and metrics["unlabelled"]["kept"]),
            }

        return self.measured(name, measure)


def accuracy(draw, args):
    for pool in args.pools:
        texts = None if pool == "none" else draw.pool() if pool == "own" else Path(pool) / "train.parquet"
        yield f"pool: {Path(pool).name}", draw.trained(f"pool-{Path(pool).name}", draw.chosen, texts)


def setfit(draw, args):
    """Both train in a new process from the labelled file, with an empty cache and the encoder already downloaded."""

    def ours():
        with tempfile.TemporaryDirectory() as folder:
            return _cost(args, *DOCSIEVE, "train", draw.labelled(), "--out", f"{folder}/model", "--cache-dir", folder)

    def theirs():
        with tempfile.TemporaryDirectory() as folder:
            script = [sys.executable, Path(__file__).with_name("setfit_baseline.py"), folder, args.setfit_encoder]
            cost = _cost(args, *script, "train", draw.labelled(), "--iterations", args.setfit_iterations)
            return {"accuracy": float(timed(*script, "score", draw.corpus / "test.parquet").output), **cost}

    scores = draw.trained("pool-none", draw.chosen)
    yield "docsieve", {"accuracy": scores["accuracy"], **draw.measured("cost", ours)}
    name = f"setfit-{Path(args.setfit_encoder).name}-{args.setfit_iterations}"
    yield name, draw.measured(name, theirs)


def suggest(draw, args):
    """Doubles the labels. The corpus's own labels stand in for the person who fills in the file."""
    count, chosen, name = int(draw.chosen.sum()), draw.chosen, "pool-none"
    draw.trained(name, chosen)
    for number in range(1, SUGGEST_ROUNDS + 1):
        if not (file := draw.folder / f"suggested-{number}.csv").exists():
            asked = ["suggest", draw.folder / name, draw.pool(), "--count", count // SUGGEST_ROUNDS, "--out", file]
            assert command([*map(str, asked), "--engine", "local"]) == 0
        ids = csv.read_csv(file, convert_options=csv.ConvertOptions(column_types={"id": pa.string()}))["id"]
        chosen = chosen | pc.is_in(draw.rows["id"].cast(pa.string()), ids.combine_chunks()).to_numpy()
        scores = draw.trained(name := f"suggested-{number}", chosen)
    yield "suggested", scores
    at_random = draw.chosen.copy()
    at_random[np.random.default_rng(draw.number).choice(np.flatnonzero(~draw.chosen), count, replace=False)] = True
    yield "at random", draw.trained("at-random", at_random)


def other(draw, args):
    """For a corpus that has out-of-scope.parquet. With all labels, it trains on the folder as it is."""

    def measure():
        if not (model := args.model) and draw.each:
            draw.trained("pool-none", draw.chosen)
            model = draw.folder / "pool-none"
        elif not model:
            docsieve.train(draw.corpus, model := draw.folder / "model", set=NO_EXTRAS)
        test, foreign = (pq.read_table(draw.corpus / f"{name}.parquet") for name in ("test", "out-of-scope"))
        classifier = Classifier.load(model, other=OTHER)
        inside, outside = (classifier.classify(rows["text"])["label"].to_numpy() for rows in (test, foreign))
        return {
            "accuracy in scope": 100 * (inside == test["label"].to_numpy()).mean(),
            "in scope, called other": 100 * (inside == OTHER).mean(),
            "out of scope, caught": 100 * (outside == OTHER).mean(),
        }

    yield "--other", draw.measured("other", measure)


def pool_size(draw, args):
    """The pool's texts, each numbered so that all are distinct."""

    def measure(size):
        texts = draw.rows["text"].filter(~draw.chosen).to_pylist()
        pool = draw.write("large.parquet", pa.table({"text": [f"{texts[n % len(texts)]} {n}" for n in range(size)]}))
        with tempfile.TemporaryDirectory() as folder:
            options = "--unlabelled", pool, "--out", f"{folder}/model", "--cache-dir", folder
            return _cost(args, *DOCSIEVE, "train", draw.labelled(), *options)

    for size in (100_000, 1_000_000):
        yield f"{size:,} texts", draw.measured(f"pool-of-{size}", partial(measure, size))


def _cost(args, *words):
    run = timed(*words, cores=args.cores)
    return {"seconds": run.seconds, "CPU seconds": run.cpu_seconds, "MB": run.megabytes}


def main():
    tables = {table.__name__.replace("_", "-"): table for table in (accuracy, setfit, suggest, other, pool_size)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("corpora", nargs="+", metavar="CORPUS:K")
    parser.add_argument("--out", type=Path, default=Path("out/few-labels"))
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--exact", action="store_true", help="fit no shortcuts or students, which halves the work")
    parser.add_argument("--pools", nargs="+", default=["none", "own"], help="none, own, or another corpus's folder")
    parser.add_argument("--cores", type=int, help="for what is timed")
    parser.add_argument("--model", help="for `other`, one that is trained already")
    parser.add_argument("--setfit-encoder", default="intfloat/e5-small-v2")
    parser.add_argument("--setfit-iterations", type=int, default=20, help="R in its paper: 2R pairs for each text")
    args = parser.parse_args()
    for corpus, _, sizes in (given.rpartition(":") for given in args.corpora):
        for each in (None if size == "all" else int(size) for size in sizes.split(",")):
            draws = [Draw(Path(corpus), each, number, args.out, args.exact) for number in (args.draws if each else [0])]
            found = [dict(tables[args.table](draw, args)) for draw in draws]
            for row in found[0]:
                shared = [name for name in found[0][row] if all(name in own[row] for own in found)]
                means = "; ".join(f"{name} {np.mean([own[row][name] for own in found]):.2f}" for name in shared)
                print(f"{Path(corpus).name}, {each or 'all'} a class, {len(draws)} draws, {row}: {means}", flush=True)


if __name__ == "__main__":
    main()
