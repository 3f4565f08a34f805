"""Time and memory of whole `docsieve classify` commands, start-up included, on texts of about 13 words.

    python benchmarks/nightly_speed.py tiny MODEL      # train the tiny model that the figures use
    python benchmarks/nightly_speed.py small MODEL     # 1,000 texts
    python benchmarks/nightly_speed.py rerun MODEL     # nothing new in --files files
    python benchmarks/nightly_speed.py files MODEL     # --documents in one file, and in --files
    python benchmarks/nightly_speed.py memory MODEL    # --documents and ten times as many, in one file and in many

The tiny model makes the encoder cheap, so that everything else shows.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import toy


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    summary: dict

    def __str__(self) -> str:
        memory = f", peak {self.peak_bytes / 1e6:,.0f} MB" if self.peak_bytes else ""
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU{memory}, engine {self.summary['engine']}"


def write_input(root: Path, documents: int, files: int) -> None:
    (root / "in").mkdir(parents=True)
    texts = cycle(row["text"] for row in toy.rows(5000))
    for number in range(files):
        with (root / f"in/{number:06}.jsonl").open("w") as file:
            for row in range(documents // files):
                print(json.dumps({"id": f"{number}-{row}", "text": next(texts)}), file=file)


def run(args: argparse.Namespace, root: Path, *, memory: bool = False) -> Measured:
    """CPU time and memory (proportional set size) are summed over all of the command's processes."""
    command = ["classify", args.model, root / "in", "--out", root / "out", "--engine", args.engine]
    command += ["--budget", args.budget] if args.budget else []
    started, peak, cpu = time.monotonic(), 0, {}
    process = psutil.Popen([sys.executable, "-m", "docsieve", *command], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        used = 0
        with suppress(psutil.Error):
            for member in (process, *process.children(recursive=True)):
                cpu[member.pid] = sum(member.cpu_times()[:2])
                used += member.memory_full_info().pss if memory else 0
        peak = max(peak, used)
        with suppress(psutil.TimeoutExpired):
            process.wait(1 if memory else 0.2)
    seconds, summary = time.monotonic() - started, json.loads((root / "out/summary.json").read_text())
    assert summary["exit_status"] == 0
    return Measured(seconds, sum(cpu.values()), peak, summary)


def tiny(args: argparse.Namespace, root: Path) -> None:
    corpus = toy.write_corpus(root / "corpus", train=toy.rows(1000))
    toy.train(corpus, args.model, toy.write_encoder(root / "encoder"), root / "cache")


def small(args: argparse.Namespace, root: Path) -> None:
    write_input(root, 1000, 1)
    print(f"1,000 texts: {run(args, root)}")


def rerun(args: argparse.Namespace, root: Path) -> None:
    write_input(root, args.files, args.files)
    print(f"first run over {args.files:,} files: {run(args, root)}", flush=True)
    again = run(args, root)
    print(f"rerun, {again.summary['files_skipped']:,} skipped: {again}")


def files(args: argparse.Namespace, root: Path) -> None:
    for count in (1, args.files):
        write_input(root / str(count), args.documents, count)
        print(f"{args.documents:,} documents in {count:,} files: {run(args, root / str(count))}", flush=True)


def memory(args: argparse.Namespace, root: Path) -> None:
    for documents in (args.documents, 10 * args.documents):
        for count in (1, documents // 1000):
            write_input(folder := root / f"{documents}-{count}", documents, count)
            print(f"{documents:,} documents in {count:,} files: {run(args, folder, memory=True)}", flush=True)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (tiny, small, rerun, files, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("model")
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--documents", type=int, default=200_000)
    parser.add_argument("--engine", choices=["auto", "local", "ray"], default="auto")
    parser.add_argument("--budget", metavar="POINTS", help="100 runs no encoder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases[args.case](args, Path(folder))
