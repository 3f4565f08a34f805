"""Run as a script, this file is one of two training workers."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import torch
import torch.distributed as dist

from docsieve.config.loading import resolve
from docsieve.models.iigat.graph import build_graphs
from docsieve.models.iigat.pairs import common_pairs
from docsieve.models.iigat.task import IigatTraining
from docsieve.training.loop import backward
from docsieve.training.process_group import ProcessGroup


def gradients():
    settings = resolve({"model": "iigat", "iigat": {"hidden": 8, "dropout": 0, "word_dropout": 0}})
    random = np.random.default_rng(0)
    documents = [random.integers(0, 40, length).tolist() for length in range(1, 12)]
    graphs = build_graphs(pa.array(documents, pa.large_list(pa.int32())), settings.iigat.window)
    pairs, ppmi = common_pairs([graphs], settings.iigat.window, 1, 100)
    split = (pairs.with_rows(graphs), random.integers(0, 3, len(documents)))
    task = IigatTraining(settings, random.normal(size=(40, 6)).astype(np.float16), ppmi, 3, split, split)
    weights = list(task.model.parameters())
    for weight in weights:
        torch.nn.init.normal_(weight, std=0.5)
    backward(task, np.arange(len(documents)), weights, ProcessGroup.current(), seed=0)
    return [weight.grad for weight in weights]


@pytest.mark.slow
def test_two_workers_on_disjoint_texts_give_one_workers_gradients(tmp_path):
    loopback = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    workers = [subprocess.Popen([sys.executable, __file__, tmp_path, str(rank)], env=loopback) for rank in range(2)]
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    alone = gradients()
    assert all(gradient.any() for gradient in alone)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), alone, atol=1e-5, rtol=0)


if __name__ == "__main__":
    _, folder, rank = sys.argv
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=int(rank), world_size=2)
    torch.save(gradients(), f"{folder}/{rank}.pt")
    dist.destroy_process_group()
