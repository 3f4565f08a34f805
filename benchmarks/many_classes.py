"""How `docsieve train` grows with the classes: python benchmarks/many_classes.py [--rows 5] [--model pasig]

The texts are generated, and the encoder is the tests' tiny one, since a real one's linear cost would hide the rest.
"""

import argparse
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import timed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import toy


def rows(classes, each):
    """Each text has three of its class's six words, among common ones."""
    draw = random.Random(0)
    words = [["".join(draw.choices("abcdefghijklmnop", k=5)) for _ in range(6)] for _ in range(classes)]
    return [
        {"text": " ".join(draw.sample([*draw.sample(own, 3), *draw.choices(toy.FILLER, k=9)], 12)), "label": own[0]}
        for own in words
        for _ in range(each)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=5, help="for each class")
    parser.add_argument("--model", default="auto")
    args = parser.parse_args()
    for classes in (200, 2000):
        with TemporaryDirectory() as folder:
            data = toy.write_corpus(Path(folder, "data"), train=rows(classes, args.rows))
            options = "--encoder", toy.write_encoder(Path(folder, "encoder")), "--model", args.model
            places = "--out", Path(folder, "model"), "--cache-dir", Path(folder, "cache")
            run = timed(sys.executable, "-m", "docsieve", "train", data, *options, *places)
            print(f"{classes:,} classes: {run.cpu_seconds:.0f} CPU seconds, {run.megabytes:,.0f} MB", flush=True)
