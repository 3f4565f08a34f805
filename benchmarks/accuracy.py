"""Test accuracy of PaSIG and PaSIG-S with default settings, beside TF-IDF with a linear SVM.

    python benchmarks/accuracy.py data/mr data/ohsumed

The encoder is fine-tuned once for each corpus. Every stage is cached, so a stopped run goes on where it was.
"""

import argparse
import logging

import numpy as np
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from docsieve.config.loading import resolve
from docsieve.config.run import RunOptions
from docsieve.recipes.train import train
from docsieve.store.location import Location
from docsieve.store.on_disk import scratch_folder


def baseline(folder):
    fit, test = (pq.read_table(f"{folder}/{split}.parquet").to_pydict() for split in ("train", "test"))
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC()).fit(fit["text"], fit["label"])
    return svm.score(test["text"], test["label"])


def docsieve(folder, changes, seeds):
    with scratch_folder() as scratch:
        every = (resolve({**changes, "seed": seed, "encoder.seed": 0}) for seed in range(seeds))
        return [train(Location.of(folder), scratch, settings, RunOptions(engine="local")) for settings in every]


def spread(fractions):
    return f"{100 * np.mean(fractions):.2f} ± {100 * np.std(fractions):.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", type=int, default=2, help="of the graph network; the encoder has one")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("docsieve").setLevel(logging.INFO)
    print("| Corpus | Model | Accuracy | Macro-F1 | Network alone | Words alone | TF-IDF + SVM |", flush=True)
    for folder in args.data:
        svm = baseline(folder)
        for model in ("pasig", "pasig-s"):
            runs = docsieve(folder, {"model": model}, args.seeds)
            scores = [(run.test.accuracy, run.test.macro_f1, *run.accuracy_alone["test"].values()) for run in runs]
            cells = [Location.of(folder).name, model, *map(spread, zip(*scores, strict=True)), f"{100 * svm:.2f}"]
            print("|", " | ".join(cells), "|", flush=True)
