"""One training epoch of PaSIG against the same layers written edge by edge in PyG.

    python benchmarks/gnn_epoch.py data/mr data/ohsumed

The graph is the corpus's own, under the default settings. The node vectors are random, which does not change the time.
"""

import argparse
import copy
import statistics
import time

import numpy as np
import pyarrow.parquet as pq
import torch
from scipy.sparse import csr_array
from torch_geometric.nn import MessagePassing

from docsieve.config.settings import Settings
from docsieve.models.pasig.graph import TextGraph
from docsieve.models.pasig.task import PasigTraining, UnseenTexts
from docsieve.text.vocabulary import Vocabulary, count_words
from docsieve.text.words import split_words
from docsieve.training.loop import backward
from docsieve.training.process_group import ProcessGroup

WIDTH = 384


class EdgeByEdge(MessagePassing):
    """GFUS as its equations read, with one message for each edge."""

    def __init__(self, layer):
        super().__init__(aggr="add")
        self.weights = torch.nn.ModuleDict(copy.deepcopy(dict(layer.named_children())))
        self.type_logit = copy.deepcopy(layer.type_logit)

    def forward(self, h, edge_index, weight, is_text):
        m, w = self.propagate(edge_index, x=h, weight=weight), self.weights
        gate = torch.sigmoid(w.own_gate(h) + w.neighbour_gate(m) + self.type_logit.sigmoid() * is_text)
        return w.transform(gate * h + (1 - gate) * m)

    def message(self, x_j, weight):
        return weight[:, None] * x_j


def load(folder, settings):
    table = pq.read_table(f"{folder}/train.parquet")
    lists, labels = split_words(table["text"].combine_chunks()), table["label"].combine_chunks().dictionary_encode()
    words = Vocabulary.from_counts([count_words(lists)], len(table), settings.words.min_count, settings.words.max_words)
    graph = TextGraph.build(words.tfidf(words.counts(lists)), settings.graph.degree)
    features = np.random.default_rng(0).standard_normal((len(graph.scale), WIDTH), np.float32)
    nothing = UnseenTexts(features[:0], csr_array((0, len(words))), np.empty(0))
    return PasigTraining(settings, graph, features, np.array(labels.indices, np.int64), len(labels.dictionary), nothing)


def compare(folder, epochs):
    task = load(folder, Settings())
    graph, device, rows = task.graph, task.device, np.arange(task.graph.texts)
    layers = torch.nn.ModuleList(map(EdgeByEdge, task.model.layers))
    edges, nodes = graph.edges.tocoo(), np.arange(len(graph.scale))
    index = torch.tensor(np.array([np.r_[edges.col, nodes], np.r_[edges.row, nodes]]), device=device)
    weight, x, y = (
        torch.tensor(a, device=device) for a in (np.r_[edges.data, graph.scale**2], task.features, task.labels)
    )
    is_text = torch.tensor(nodes >= graph.words, device=device).float()[:, None]
    weights = list(task.model.parameters())
    optimizers = torch.optim.Adam(weights, fused=True), torch.optim.Adam(layers.parameters(), fused=True)

    def ours():
        loss = backward(task, rows, weights, ProcessGroup(), seed=0) / len(rows)
        optimizers[0].step()
        return loss

    def theirs():
        layers.zero_grad()
        hidden = torch.dropout(layers[0](x, index, weight, is_text).relu(), task.model.dropout, task.model.training)
        loss = torch.nn.functional.cross_entropy(layers[1](hidden, index, weight, is_text)[graph.words :], y)
        loss.backward()
        optimizers[1].step()
        return loss.item()

    task.model.eval()  # Without dropout the two must agree, before and after a step.
    np.testing.assert_allclose([ours(), ours()], [theirs(), theirs()], rtol=1e-4)
    task.model.train()
    seconds = {ours: [], theirs: []}
    for _ in range(epochs):
        for epoch, taken in seconds.items():
            started = time.perf_counter()
            epoch()
            taken.append(time.perf_counter() - started)
    fast, slow = map(statistics.median, seconds.values())
    print(f"{folder}: {edges.nnz:,} edges, docsieve {fast:.3f} s, edge by edge {slow:.3f} s, {slow / fast:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    for folder in args.data:
        compare(folder, args.epochs)
