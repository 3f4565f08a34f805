"""IIGAT's test accuracy through the command line, beside TF-IDF with a linear SVM.

    python benchmarks/iigat_accuracy.py data/mr data/r8 data/r52 data/ohsumed [--word-vectors FILE]

Options go to `docsieve train`. Every stage is cached, so a stopped run goes on where it was.
"""

import json
import resource
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from accuracy import baseline


def row(folder: str, options: list[str]) -> list[str]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as out:
        command = ["train", folder, "--out", out, "--model", "iigat", "--engine", "local", *options]
        subprocess.run([Path(sys.executable).with_name("docsieve"), *command], check=True, stdout=sys.stderr)
        metrics = json.loads(Path(out, "metrics.json").read_text())
        size = sum(file.stat().st_size for file in Path(out).rglob("*"))
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    alone = metrics["accuracy_alone"]["test"]
    scores = [metrics["test"]["accuracy"], alone["network"], alone.get("words"), baseline(folder)]
    shown = ["" if score is None else f"{100 * score:.2f}" for score in scores]
    return [Path(folder).name, *shown, f"{seconds:.0f}", f"{size / 1e6:.0f}"]


if __name__ == "__main__":
    folders = list(takewhile(lambda argument: not argument.startswith("-"), sys.argv[1:]))
    if not folders:
        sys.exit(__doc__)
    print("| Corpus | Full model | Network alone | Words alone | TF-IDF + SVM | CPU seconds | Model, MB |", flush=True)
    for folder in folders:
        print("|", " | ".join(row(folder, sys.argv[1 + len(folders) :])), "|", flush=True)
