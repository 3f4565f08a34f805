"""IIGAT's training and graph building against their usual forms, in CPU seconds on one thread.

python benchmarks/iigat_speed.py DATA [--presets balanced paper] [--steps N]
"""

import argparse
import copy
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch_geometric.data import Batch

from docsieve.config.loading import resolve
from docsieve.config.settings import Settings
from docsieve.models.iigat.graph import build_graphs
from docsieve.models.iigat.pairs import common_pairs
from docsieve.models.iigat.task import IigatTraining
from docsieve.models.iigat.words import Lexicon, NltkSplitter
from docsieve.store.on_disk import scratch_folder
from docsieve.text.vocabulary import count_words
from docsieve.training.loop import backward
from docsieve.training.process_group import ProcessGroup

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from iigat_reference import EdgeByEdge, loop_graph, pyg_graphs


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def time_graphs(ids: pa.Array, window: int) -> None:
    lists = ids.to_pylist()

    def loop() -> None:
        for words in lists:
            loop_graph(words, window)

    ours, usual = (min(seconds(work) for _ in range(3)) for work in (partial(build_graphs, ids, window), loop))
    print(f"graphs: {ours:.3f} s, loop over windows {usual:.3f} s, {usual / ours:.1f} times as fast")


def time_epoch(ids: pa.Array, words: int, labels: np.ndarray, settings: Settings, steps: int | None) -> None:
    """The two take turns at each batch, so that a busy machine slows both alike. Time needs no real word vectors."""
    own = settings.iigat
    graphs = build_graphs(ids, own.window)
    pairs, ppmi = common_pairs([graphs], own.window, own.pair_min_count, own.max_pairs)
    split = (pairs.with_rows(graphs), labels)
    vectors = np.random.default_rng(0).normal(0, 0.3, (words, 300)).astype(np.float16)
    task = IigatTraining(settings, vectors, ppmi, labels.max() + 1, split, split)
    optimizer = task.optimizer()
    model, table, data = EdgeByEdge(copy.deepcopy(task.model)), task.vectors.float(), pyg_graphs(split[0])
    its_optimizer = torch.optim.Adam(model.parameters(), own.learning_rate, weight_decay=own.weight_decay, fused=True)

    def our_step(rows: np.ndarray) -> None:
        backward(task, rows, optimizer.param_groups[0]["params"], ProcessGroup(), seed=int(rows[0]))
        optimizer.step()

    def usual_step(rows: np.ndarray) -> None:
        its_optimizer.zero_grad()
        logits = model(table, Batch.from_data_list([data[row] for row in rows]))
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[rows])).backward()
        its_optimizer.step()

    batches = task.batches(np.random.default_rng(0))
    times = [[seconds(partial(step, rows)) for step in (our_step, usual_step)] for rows in batches[:steps]]
    ours, usual = np.mean(times[2:], axis=0) * len(batches)  # The first steps warm up.
    print(f"{settings.preset} epoch: {ours:.1f} s, edge by edge in PyG {usual:.1f} s, {usual / ours:.2f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder with train.parquet")
    parser.add_argument("--presets", nargs="+", default=["balanced", "paper"], choices=["balanced", "best", "paper"])
    parser.add_argument("--steps", type=int, help="time only this many steps, and scale up to an epoch")
    args = parser.parse_args()
    torch.set_num_threads(1)
    table = pq.read_table(f"{args.data}/train.parquet")
    texts, labels = table["text"].combine_chunks(), np.unique(table["label"].to_pylist(), return_inverse=True)[1]
    default = resolve({"model": "iigat"}).iigat
    words = count_words(NltkSplitter(default.tokenizer, default.max_tokens)(texts))["word"].to_pylist()
    with scratch_folder() as scratch:
        Lexicon.write(scratch / "lexicon", words, ())
        ids = Lexicon(scratch / "lexicon", default).ids(texts)
    time_graphs(ids, default.window)
    for preset in args.presets:
        time_epoch(ids, len(words), labels, resolve({"model": "iigat", "preset": preset}), args.steps)


if __name__ == "__main__":
    main()
