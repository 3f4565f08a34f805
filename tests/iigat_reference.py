"""IIGAT and its graphs written the usual way: checks for the tests, and the baselines of benchmarks/iigat_speed.py."""

import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.nn import MessagePassing, global_add_pool, global_max_pool, global_mean_pool
from torch_geometric.utils import softmax

from docsieve.models.iigat.edge_attention import LEAK, EdgeAttention
from docsieve.models.iigat.layer_attention import LayerAttention
from docsieve.models.iigat.network import READOUT_GAIN, Iigat


def loop_graph(words: list[int], window: int) -> tuple[list[int], list[tuple[tuple[int, int], int]]]:
    """One document's nodes, and its ((node, neighbour), distance) edges in order, by a loop over windows."""
    nodes = sorted(set(words))
    position = {word: place for place, word in enumerate(nodes)}
    sequence = [position[word] for word in words]
    nearest: dict[tuple[int, int], int] = {}
    for start in range(max(len(sequence) - window, 0) + 1):
        inside = sequence[start : start + window]
        for i, first in enumerate(inside):
            for j in range(i, len(inside)):
                if j - i < nearest.get((first, inside[j]), window):
                    nearest[first, inside[j]] = nearest[inside[j], first] = j - i
    return nodes, sorted(nearest.items())


class EdgeByEdgeLayer(MessagePassing):
    """Like `GATConv(edge_dim=...)`, which cannot be used itself because it has one matrix for W and W1."""

    def __init__(self, weights: EdgeAttention, skip: bool) -> None:
        super().__init__(aggr="add")
        self.weights, self.skip = weights, skip

    def forward(self, states: Tensor, edge_index: Tensor, edge_vectors: Tensor) -> Tensor:
        own = self.weights
        messages, keys = states @ own.w.T, states @ own.w1.T
        nodes = ((keys @ own.a[1])[:, None], (keys @ own.a[0])[:, None])
        mixed = self.propagate(edge_index, x=messages, score=nodes, edge=edge_vectors @ own.w2.T @ own.a[2])
        return torch.tanh(mixed + messages if self.skip else mixed)

    def message(self, x_j: Tensor, score_i: Tensor, score_j: Tensor, edge: Tensor, index: Tensor) -> Tensor:
        return softmax(functional.leaky_relu(score_i + score_j + edge[:, None], LEAK), index) * x_j


def torch_lstm(attention: LayerAttention) -> nn.LSTM:
    """PyTorch's bi-LSTM with a copy of the weights."""
    lstm = nn.LSTM(attention.forwards.from_input.shape[1], len(attention.score) // 2, bidirectional=True).to(
        attention.score
    )
    weights = {}
    for suffix, own in (("", attention.forwards), ("_reverse", attention.backwards)):
        weights[f"weight_ih_l0{suffix}"], weights[f"weight_hh_l0{suffix}"] = own.from_input, own.from_state
        weights[f"bias_ih_l0{suffix}"], weights[f"bias_hh_l0{suffix}"] = own.bias[:, 0], 0 * own.bias[:, 0]
    lstm.load_state_dict(weights)
    return lstm


class EdgeByEdge(nn.Module):
    """The same function as `model`, from PyG's and PyTorch's stock parts."""

    def __init__(self, model: Iigat) -> None:
        super().__init__()
        self.model = model
        self.layers = nn.ModuleList(EdgeByEdgeLayer(layer, model.settings.skip) for layer in model.layers)
        self.lstm = torch_lstm(model.layer_attention)

    def forward(self, vectors: Tensor, graphs: Batch) -> Tensor:
        model, settings = self.model, self.model.settings
        states = [functional.dropout(vectors[graphs.words], settings.word_dropout, self.training)]
        edge_vectors = functional.embedding(graphs.rows, model.edge_table)
        for depth, layer in enumerate(self.layers):
            inputs = states[-1]
            if depth:
                inputs = functional.dropout(inputs, settings.dropout, self.training)
                edge_vectors = edge_vectors @ model.edge_updates[depth - 1].T
            states.append(layer(inputs, graphs.edge_index, edge_vectors))
        layers = torch.stack(states[1:])
        outputs, _ = self.lstm(layers)
        beta = (outputs @ model.layer_attention.score).softmax(0)[..., None]
        final = (beta * (outputs if settings.layer_attention == "outputs" else layers)).sum(0)
        if model.readout_score is None:
            mean = global_mean_pool(final, graphs.batch)
        else:
            weights = softmax(final @ (READOUT_GAIN * model.readout_score), graphs.batch)
            mean = global_add_pool(final * weights[:, None], graphs.batch)
        pooled = mean + global_max_pool(final, graphs.batch)
        return model.head(functional.dropout(pooled, settings.dropout, self.training))


def pyg_graphs(graphs: pa.Table) -> list[Data]:
    """From graphs that have been through `WordPairs.with_rows`."""
    made = []
    for row in range(len(graphs)):
        words, degrees, neighbours, rows = (
            torch.tensor(graphs[name][row].values.to_numpy(), dtype=torch.int64)
            for name in ("words", "degrees", "neighbours", "edges")
        )
        edge_index = torch.stack([neighbours, torch.repeat_interleave(degrees)])
        made.append(Data(words=words, rows=rows, edge_index=edge_index, num_nodes=len(words)))
    return made
