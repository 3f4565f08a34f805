"""`docsieve-lite` in a new environment: its size, its labels and its time to a first answer.

    python benchmarks/small_install.py MODEL data/agnews/test.parquet [--env KEPT]

It installs the checkout's last commit, by its git URL. With --env, an environment that exists is measured as it is.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[1]
FIRST_ANSWER = """
import sys
from docsieve import Classifier
print(Classifier.load(sys.argv[1]).predict([sys.argv[2]])[0].label, flush=True)
"""
ISOLATED = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def install(env):
    commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
    subprocess.run([sys.executable, "-m", "venv", env], check=True)
    url = f"git+{ROOT.as_uri()}@{commit}#subdirectory=lite"
    subprocess.run([env / "bin/python", "-m", "pip", "install", "--quiet", url], check=True, env=ISOLATED)


def megabytes(folder):
    return sum(file.lstat().st_size for file in folder.rglob("*")) / 1e6


def predictions(python, model, texts, out, environment):
    command = [python, "-m", "docsieve", "classify", model, texts, "--out", out, "--engine", "local"]
    subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
    return pq.read_table(out / "predictions").sort_by("row")


def first_answer(python, model, text):
    """Seconds from the start of the process to its answer, and its CPU seconds, exit included."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with subprocess.Popen([python, "-c", FIRST_ANSWER, model, text], stdout=subprocess.PIPE, env=ISOLATED) as process:
        if not process.stdout.readline():
            sys.exit("The small install gave no answer.")
        seconds = time.perf_counter() - started
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(env, model, texts, work):
    python = env / "bin/python"
    print(f"Size, with pip and compiled bytecode: {megabytes(env):.0f} MB")
    small = predictions(python, model, texts, work / "small", ISOLATED)
    full = predictions(sys.executable, model, texts, work / "full", os.environ)
    same = sum(ours == theirs for ours, theirs in zip(small["label"], full["label"], strict=True))
    print(f"The full install's label: {same:,} of {len(full):,} texts")
    ends = pc.sort_indices(small["confidence"])
    for name, at in (("surest", ends[-1]), ("least sure, which takes the whole model", ends[0])):
        text = pq.read_table(texts)["text"][small["row"][at.as_py()].as_py() - 1].as_py()
        seconds, cpu = map(statistics.median, zip(*(first_answer(python, model, text) for _ in range(5)), strict=True))
        print(f"First answer, for the {name}: {seconds:.2f} s ({cpu:.2f} s of CPU), the median of 5")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("texts", help="a Parquet file with a column `text`")
    parser.add_argument("--env", type=Path, help="where to keep the environment; by default it is deleted")
    args = parser.parse_args()
    with TemporaryDirectory() as work:
        env = args.env or Path(work, "env")
        if not env.exists():
            install(env)
        measure(env, args.model, args.texts, Path(work))
