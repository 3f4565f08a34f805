"""PaSIG's network: graph layers from the encoder's vectors to class logits."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from docsieve.config.settings import GnnSettings
from docsieve.models.pasig.gfus import GFUS
from docsieve.models.pasig.layer import GraphLayer
from docsieve.models.pasig.subgraph import Subgraph
from docsieve.models.pasig.ungated import GCN, GIN, SAGE
from docsieve.training.kernels import dropout

_LAYERS: dict[str, type[GFUS | GCN]] = {"gfus": GFUS, "gcn": GCN, "gin": GIN, "sage": SAGE}


class PaSIG(nn.Module):
    def __init__(self, settings: GnnSettings, inputs: int, classes: int) -> None:
        super().__init__()
        widths = [inputs, *[settings.hidden] * (settings.depth - 1), classes]
        self.layers: Sequence[GraphLayer] = nn.ModuleList(  # type: ignore[assignment]
            _LAYERS[settings.layer](*pair) for pair in pairwise(widths)
        )
        self.dropout = settings.dropout
        self.ends = inputs, classes

    def forward(self, subgraph: Subgraph) -> Tensor:
        """The logits of the subgraph's targets. It must be as deep as the network."""
        *_, logits = self._outputs(subgraph)
        return logits

    def messages(self, subgraph: Subgraph, targets: int) -> list[Tensor]:
        """What the subgraph's targets send at each layer. It need be only one layer less deep than the network.

        Unseen texts send nothing back, so after training these are constants (the paper's Appendix C).
        """
        sent = [self.layers[0].send(subgraph.features[:targets])]
        for layer, outputs in zip(self.layers[1:], self._outputs(subgraph), strict=False):
            sent.append(layer.send(self._activate(outputs[:targets])))
        return sent

    def unseen(self, features: Tensor, edges: Tensor, loops: Tensor, messages: Sequence[Tensor]) -> Tensor:
        """The logits of texts outside the graph, from their [texts, senders] edges and the senders' `messages`."""
        states, is_text = features, torch.ones_like(loops)
        for number, (layer, sent) in enumerate(zip(self.layers, messages, strict=True)):
            states = self._activate(states) if number else states
            states = layer.merge(states, edges @ sent + loops * layer.send(states), is_text)
        return states

    def _outputs(self, subgraph: Subgraph) -> Iterator[Tensor]:
        states = self.layers[0].merge_aggregated(subgraph.features, subgraph.aggregated, subgraph.is_text)
        yield states
        for layer, block in zip(self.layers[1:], subgraph.blocks, strict=False):
            states = layer(self._activate(states), block, subgraph.is_text)
            yield states

    def _activate(self, states: Tensor) -> Tensor:
        return dropout(states.relu(), self.dropout if self.training else 0)
