"""Time and peak memory of `docsieve train` as the corpus grows. Run: python benchmarks/scale.py data/mr data/r8 ...

A document is twelve consecutive words from one of the given corpora, and its label is which one. The encoder is
frozen, random, one layer deep and 384 wide, so that the run measures docsieve and not the encoder. Each size starts
from an empty cache and its own Ray.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.config.loading import resolve
from docsieve.models.pasig.memory import whole_graph_bytes

WORDS, WIDTH = 12, 384


def read_words(folder: Path) -> list[str]:
    return re.findall(r"[a-z]+", " ".join(pq.read_table(folder / "train.parquet")["text"].to_pylist()).lower())


def write_corpus(folder: Path, sources: dict[str, list[str]], texts: int) -> None:
    folder.mkdir()
    random = np.random.default_rng(0)
    for split, rows in (("train", texts), ("validation", texts // 100), ("test", texts // 100)):
        labels = random.choice(list(sources), rows).tolist()
        starts = [
            int(at * (len(sources[label]) - WORDS)) for label, at in zip(labels, random.random(rows), strict=True)
        ]
        text = [" ".join(sources[label][start : start + WORDS]) for label, start in zip(labels, starts, strict=True)]
        pq.write_table(pa.table({"text": text, "label": labels}), folder / f"{split}.parquet", row_group_size=50_000)


def write_encoder(folder: Path, sources: dict[str, list[str]]) -> None:
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    common = Counter(word for words in sources.values() for word in words).most_common(30_000)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(word for word, _ in common)]
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens), hidden_size=WIDTH, num_hidden_layers=1, num_attention_heads=6, intermediate_size=64
    )
    BertModel(config).save_pretrained(folder)
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)


def measure(command: list[str]) -> dict[str, float]:
    """Samples the whole process tree, Ray's workers included. A process's peak is the kernel's own record of it."""
    peaks: dict[psutil.Process, int] = {}
    cpu: dict[psutil.Process, float] = {}
    started, driver = time.monotonic(), psutil.Popen(command, stdout=subprocess.DEVNULL)
    while driver.poll() is None:
        with suppress(psutil.Error):
            for process in (driver, *driver.children(recursive=True)):
                with suppress(OSError, psutil.Error):
                    cpu[process] = sum(process.cpu_times()[:2])
                    if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                        peaks[process] = int(peak[1]) * 1024
        time.sleep(0.5)
    if driver.returncode:
        raise SystemExit(driver.returncode)
    return {
        "seconds": round(time.monotonic() - started),
        "cpu_seconds": round(sum(cpu.values())),
        "largest_process_gb": round(max(peaks.values()) / 1e9, 2),
        "driver_gb": round(peaks[driver] / 1e9, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="two or more folders from `docsieve fetch`")
    parser.add_argument("--texts", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--model", choices=["pasig-s", "pasig"], default="pasig-s")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    sources = {folder.name: read_words(folder) for folder in args.corpora}
    for texts in args.texts:
        with tempfile.TemporaryDirectory() as scratch:
            data, encoder, cache, out = (Path(scratch, name) for name in ("data", "encoder", "cache", "model"))
            write_corpus(data, sources, texts)
            write_encoder(encoder, sources)
            flags = [f"--encoder={encoder}", f"--cache-dir={cache}", f"--out={out}", f"--model={args.model}"]
            flags += ["--preset=fast", *(f"--set={change}" for change in ("gnn.epochs=2", *args.set))]
            figures = measure([sys.executable, "-m", "docsieve", "train", str(data), *flags])
            figures["test_accuracy"] = json.loads((out / "metrics.json").read_text())["test"]["accuracy"]
        if args.model == "pasig":
            settings = resolve(dict(change.split("=") for change in args.set))
            figures["estimated_gb"] = round(whole_graph_bytes(settings, texts, WORDS, WIDTH) / 1e9, 2)
        print(json.dumps({"texts": texts, **figures}), flush=True)


if __name__ == "__main__":
    main()
