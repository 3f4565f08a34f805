"""The fast network against the paper's equations, written with a dense [n, n, t] tensor of edge vectors."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.nn.functional import leaky_relu
from torch.testing import assert_close
from torch_geometric.data import Batch

from docsieve.models.iigat.batches import GraphBatch
from docsieve.models.iigat.edge_attention import attend
from docsieve.models.iigat.graph import build_graphs
from docsieve.models.iigat.network import READOUT_GAIN, Iigat
from docsieve.models.iigat.pairs import common_pairs
from docsieve.models.iigat.settings import IigatSettings
from docsieve.training.kernels import dropout
from iigat_reference import EdgeByEdge, pyg_graphs, torch_lstm

PAPER = {"skip": False, "layer_attention": "outputs", "readout": "mean"}


def example(**changes):
    """A network with every weight random, word vectors, and four graphs, of which one is a lone word."""
    settings = IigatSettings(**{"hidden": 6, "lstm_size": 4, "edge_size": 3, "depth": 3, "window": 3, **changes})
    random = np.random.default_rng(0)
    documents = [random.integers(0, 12, length).tolist() for length in (9, 1, 14, 4)]
    graphs = build_graphs(pa.array(documents, pa.large_list(pa.int32())), settings.window)
    pairs, ppmi = common_pairs([graphs], settings.window, 2, 100)
    torch.manual_seed(0)
    model = Iigat(settings, 5, torch.from_numpy(ppmi), 3).double().eval()
    for weight in trained(model):
        torch.nn.init.normal_(weight, std=0.7)
    return model, torch.randn(12, 5).double(), pairs.with_rows(graphs)


def trained(model):
    return [weight for weight in model.parameters() if weight.requires_grad]


def fast_logits(model, vectors, graphs):
    batch = GraphBatch.of(graphs)
    return model(model.project_words(vectors[batch.words]), batch)


def dense_edges(model, graph):
    rows = torch.full((graph.num_nodes, graph.num_nodes), -1)
    rows[graph.edge_index[1], graph.edge_index[0]] = graph.rows
    return model.edge_table[rows], rows >= 0


def dense_layer(layer, h, e, joined, skip):
    keys = (h @ layer.w1.T).expand(len(h), -1, -1)
    scores = leaky_relu(torch.cat([keys.transpose(0, 1), keys, e @ layer.w2.T], 2) @ layer.a.flatten(), 0.2)  # Eq. 1
    alpha = scores.masked_fill(~joined, -torch.inf).softmax(1)  # Eq. 2
    return torch.tanh(alpha @ h @ layer.w.T + skip * h @ layer.w.T)  # Eq. 4


def dense_layer_attention(attention, states):
    outputs, _ = torch_lstm(attention)(states)  # Eq. 5
    beta = (outputs @ attention.score).softmax(0)  # Eq. 6 and 7
    return (beta[..., None] * (outputs if attention.sums_outputs else states)).sum(0)  # Eq. 8


def dense_logits(model, vectors, graph):
    (e, joined), states = dense_edges(model, graph), [vectors[graph.words]]
    for depth, layer in enumerate(model.layers):
        e = e @ model.edge_updates[depth - 1].T if depth else e  # Eq. 3
        states.append(dense_layer(layer, states[-1], e, joined, model.settings.skip))
    states = torch.stack(states[1:])
    final = dense_layer_attention(model.layer_attention, states) if model.layer_attention else states.mean(0)
    if model.settings.readout == "mean":
        return model.head(final.mean(0) + final.amax(0))  # Eq. 9 and 10
    return model.head((READOUT_GAIN * final @ model.readout_score).softmax(0) @ final + final.amax(0))


def assert_same_with_gradients(fast, plain, inputs):
    assert_close(fast, plain)
    direction = torch.randn_like(fast)
    assert_close(*(torch.autograd.grad(result, inputs, direction) for result in (fast, plain)))


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("skip", [False, True])
def test_the_attention_layer_equals_its_dense_equation(skip, scale):
    model, _, graphs = example()
    layer, batch, [graph] = model.layers[1], GraphBatch.of(graphs[2:3]), pyg_graphs(graphs[2:3])
    h = (scale * torch.randn(graph.num_nodes, 6).double()).requires_grad_()
    fast = attend(layer.project(h), model.edge_table[batch.edges] @ layer.edge_direction(), batch, skip=skip)
    plain = dense_layer(layer, h, *dense_edges(model, graph), skip)
    assert_same_with_gradients(fast, plain, [h, model.edge_table, *layer.parameters()])


@pytest.mark.parametrize("sums", ["outputs", "states"])
def test_layer_attention_equals_its_equation_with_torchs_lstm(sums):
    attention = example(layer_attention=sums)[0].layer_attention
    states = torch.randn(3, 7, 6).double().requires_grad_()
    plain = dense_layer_attention(attention, states)
    assert_same_with_gradients(attention(states.unbind()), plain, [states, attention.score])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        PAPER,
        {**PAPER, "depth": 1},
        {**PAPER, "layer_attention": "none"},
        {"window": 1},
        *({**PAPER, "edges": edges} for edges in ("binary", "ppmi", "trained-ppmi")),
    ],
    ids=str,
)
def test_a_batch_equals_the_dense_equations_on_each_graph_alone(changes):
    model, vectors, graphs = example(**changes)
    plain = torch.stack([dense_logits(model, vectors, graph) for graph in pyg_graphs(graphs)])
    outside_lstm = [w for name, w in model.named_parameters() if w.requires_grad and "wards." not in name]
    assert_same_with_gradients(fast_logits(model, vectors, graphs), plain, outside_lstm)


@pytest.mark.parametrize("changes", [{}, PAPER], ids=str)
def test_the_benchmarks_baseline_is_the_same_model(changes):
    model, vectors, graphs = example(**changes)
    usual = EdgeByEdge(model).eval()(vectors, Batch.from_data_list(pyg_graphs(graphs)))
    assert_close(usual, fast_logits(model, vectors, graphs))


@pytest.mark.parametrize(
    ("edges", "start", "learns"), [("binary", [1, 1], False), ("ppmi", [0, 2], False), ("trained-ppmi", [0, 2], True)]
)
def test_each_edge_ablation_has_its_features(edges, start, learns):
    table = Iigat(IigatSettings(edges=edges), 5, torch.tensor([0.0, 2.0]), 2).edge_table
    assert (table.flatten().tolist(), table.requires_grad) == (start, learns)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(1001, 301), 0.4)
    assert (dropped == 0).double().mean() == pytest.approx(0.4, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
