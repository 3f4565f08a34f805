"""IIGAT: attention inside each layer (`edge_attention`), attention over the layers, and a readout (Eq. 9 and 10)."""

from typing import cast

import torch
from torch import Tensor, nn

from docsieve.models.iigat.batches import GraphBatch
from docsieve.models.iigat.edge_attention import EdgeAttention, attend
from docsieve.models.iigat.layer_attention import LayerAttention
from docsieve.models.iigat.settings import IigatDescription, IigatSettings
from docsieve.training.kernels import dropout

_MAX = 2  # `embedding_bag`'s number for that mode.
READOUT_GAIN = 3.0
"""Multiplies the readout's scores, which start at zero, so that they grow as fast as the rest learns."""


class Iigat(nn.Module):
    """The word vectors are frozen and stay outside: `project_words` turns them into the input of `forward`."""

    def __init__(self, settings: IigatDescription, word_width: int, ppmi: Tensor, classes: int) -> None:
        """`ppmi` has a number for each row of the edge table."""
        super().__init__()
        self.settings = settings
        self._rates = (settings.word_dropout, settings.dropout) if isinstance(settings, IigatSettings) else (0, 0)
        hidden, depth = settings.hidden, settings.depth
        if settings.edges == "vectors":
            table = 0.1 * torch.randn(len(ppmi), settings.edge_size)
        else:
            table = (torch.ones_like(ppmi) if settings.edges == "binary" else ppmi.clone())[:, None]
        size = table.shape[1]
        self.edge_table = nn.Parameter(table, requires_grad=settings.edges in ("vectors", "trained-ppmi"))
        self.edge_updates = nn.ParameterList(torch.eye(size) for _ in range(depth - 1))  # Eq. 3's matrices
        self.layers = nn.ModuleList(
            EdgeAttention(width, hidden, size) for width in [word_width] + [hidden] * (depth - 1)
        )
        self.layer_attention = None
        if settings.layer_attention != "none":
            self.layer_attention = LayerAttention(hidden, settings.lstm_size, settings.layer_attention == "outputs")
        width = 2 * settings.lstm_size if settings.layer_attention == "outputs" else hidden
        self.readout_score = nn.Parameter(torch.zeros(width)) if settings.readout == "attention" else None
        self.head = nn.Linear(width, classes)

    def project_words(self, vectors: Tensor) -> Tensor:
        """[words, hidden + 2]: all that the network needs of a word, so a saved model keeps this and not the vector."""
        return self._layers[0].project(dropout(vectors, self._rates[0] * self.training))

    def forward(self, words: Tensor, graphs: GraphBatch) -> Tensor:
        """[graphs, classes] logits, from `project_words` of the vectors of `graphs.words`."""
        return self.head(dropout(self.embed(words, graphs), self._rates[1] * self.training))

    def embed(self, words: Tensor, graphs: GraphBatch) -> Tensor:
        """One vector for each graph."""
        states: list[Tensor] = []
        for layer, edge_scalars in zip(self._layers, self._edge_scalars(), strict=True):
            if states:
                projected = layer.project(dropout(states[-1], self._rates[1] * self.training))
            else:
                projected = words.index_select(0, graphs.word_of_node)
            states.append(
                attend(projected, edge_scalars.index_select(0, graphs.edges), graphs, skip=self.settings.skip)
            )
        final = self.layer_attention(states) if self.layer_attention else torch.stack(states).mean(0)
        return self._read_out(final, graphs.first_node)

    @property
    def _layers(self) -> list[EdgeAttention]:
        return cast(list[EdgeAttention], list(self.layers))

    def _edge_scalars(self) -> tuple[Tensor, ...]:
        """For each layer, each table row's term of Eq. 1. Eq. 3 is linear, so it is applied to the weights."""
        first, *rest = self._layers
        directions, product = [first.edge_direction()], None
        for layer, update in zip(rest, self.edge_updates, strict=True):
            product = update if product is None else update @ product
            directions.append(layer.edge_direction() @ product)
        return (torch.stack(directions) @ self.edge_table.T).unbind()

    def _read_out(self, final: Tensor, first_node: Tensor) -> Tensor:
        nodes, sizes = torch.arange(len(final), device=final.device), first_node.diff()
        graph = torch.repeat_interleave(sizes, output_size=len(final))
        # Only the places of the maxima come from this kernel: its own backward pass loops over the channels.
        *_, places = torch.ops.aten._embedding_bag(final.detach(), nodes, first_node[:-1], mode=_MAX)
        largest = final.gather(0, places)
        if self.readout_score is None:
            return largest + torch.zeros_like(largest).index_add(0, graph, final) / sizes[:, None]
        scores = final @ (READOUT_GAIN * self.readout_score)
        weights = (scores - torch.segment_reduce(scores.detach(), "max", offsets=first_node)[graph]).exp()
        totals = weights.new_zeros(len(sizes)).index_add(0, graph, weights)
        return largest + torch.zeros_like(largest).index_add(0, graph, final * weights[:, None]) / totals[:, None]
