"""fastText, tuned on validation, from a Parquet file to a Parquet file on all cores.

    python benchmarks/fasttext_peer.py {prepare,predict} "" WORK IN OUT

`prepare` trains on IN and saves in WORK. `predict` prints the seconds that it took once the model was loaded.
"""

import multiprocessing
import os
import sys
import time
from itertools import product
from pathlib import Path

import fasttext
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

GRID = list(product((0.3, 1.0), (15, 50), (1, 2)))
"""The learning rate, the epochs and the longest word n-gram."""
_SPACED = str.maketrans(dict.fromkeys("\n\r\t.,;:()\"'/-", " "))


def cleaned(texts):
    return [text.translate(_SPACED) for text in pc.utf8_lower(texts).to_pylist()]


def prepare(work, source):
    table = pq.read_table(source)
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    labels = [label.replace(" ", "\u00a0") for label in table["label"].to_pylist()]
    lines = [f"__label__{label} {text}\n" for label, text in zip(labels, cleaned(table["text"]), strict=True)]
    for name, own in {
        "all": lines,
        "train": lines[len(lines) // 10 :],
        "validation": lines[: len(lines) // 10],
    }.items():
        (work / name).write_text("".join(own))

    def train(name, rate, epochs, ngrams):
        options = {"lr": rate, "epoch": epochs, "wordNgrams": ngrams, "dim": 32, "bucket": 500_000, "verbose": 0}
        # Each thread initialises a tenth of the vectors, so with fewer than ten, training may end in NaN.
        return fasttext.train_supervised(str(work / name), thread=11, **options)

    best = max(GRID, key=lambda point: train("train", *point).test(str(work / "validation"))[1])
    train("all", *best).save_model(str(work / "fasttext.bin"))


def classify(group):
    table = pq.ParquetFile(source).read_row_group(group)
    labels, confidences = model.predict(cleaned(table["text"]))
    names = [own[0][len("__label__") :].replace("\u00a0", " ") for own in labels]
    return pa.table({"id": table["id"], "label": names, "confidence": np.concatenate(confidences)})


if __name__ == "__main__":
    work, source, target = map(Path, sys.argv[3:])
    if sys.argv[1] == "prepare":
        prepare(work, source)
    else:
        model = fasttext.load_model(str(work / "fasttext.bin"))
        pa.array(["pandas is imported now"])
        with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:  # It holds the GIL.
            started = time.perf_counter()
            tables = pool.map(classify, range(pq.read_metadata(source).num_row_groups), chunksize=1)
            pq.write_table(pa.concat_tables(tables), target)
            print(time.perf_counter() - started)
