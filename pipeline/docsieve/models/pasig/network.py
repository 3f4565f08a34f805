"""PaSIG's network: graph layers from the encoder's vectors to class logits."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn

from docsieve.models.pasig.layers import LAYERS, Layer, Operations
from docsieve.models.pasig.propagation import propagate
from docsieve.models.pasig.settings import GnnSettings
from docsieve.models.pasig.subgraph import Subgraph, csr_tensor
from docsieve.training.kernels import dropout


class PaSIG(nn.Module):
    def __init__(self, settings: GnnSettings, inputs: int, classes: int, device: torch.device) -> None:
        super().__init__()
        kind, widths = LAYERS[settings.layer], [inputs, *[settings.hidden] * (settings.depth - 1), classes]
        self.layers = nn.ModuleList(_weights(kind.shapes(*pair)) for pair in pairwise(widths)).to(device)
        operations = Operations(
            torch.cat,
            torch.sigmoid,
            torch.relu,
            torch.lerp,
            dense=lambda array: torch.from_numpy(array).to(device, torch.float32),
            sparse=lambda matrix: csr_tensor(matrix, device),
        )
        self.equations: list[Layer] = [kind(dict(own.named_parameters()), operations) for own in self.layers]
        self.dropout = settings.dropout

    def forward(self, subgraph: Subgraph) -> Tensor:
        """The logits of the subgraph's targets. It must be as deep as the network."""
        *_, logits = self._outputs(subgraph)
        return logits

    def messages(self, subgraph: Subgraph, targets: int) -> list[Tensor]:
        """What the subgraph's targets send at each layer. It need be only one layer less deep than the network.

        Unseen texts send nothing back, so after training these are constants (the paper's Appendix C).
        """
        sent = [self.equations[0].send(subgraph.features[:targets])]
        for layer, outputs in zip(self.equations[1:], self._outputs(subgraph), strict=False):
            sent.append(layer.send(self._activate(outputs[:targets])))
        return sent

    def _outputs(self, subgraph: Subgraph) -> Iterator[Tensor]:
        states = self.equations[0].merge_aggregated(subgraph.features, subgraph.aggregated, subgraph.is_text)
        yield states
        for layer, block in zip(self.equations[1:], subgraph.blocks, strict=False):
            received = propagate(layer.send(states := self._activate(states)), block)
            states = layer.merge(states[: len(received)], received, subgraph.is_text[: len(received)])
            yield states

    def _activate(self, states: Tensor) -> Tensor:
        return dropout(states.relu(), self.dropout if self.training else 0)


def _weights(shapes: dict[str, tuple[int, ...]]) -> nn.Module:
    module = nn.Module()
    for name, shape in shapes.items():
        if (owner := name.removesuffix(".weight")) != name:
            module.add_module(owner, nn.Linear(shape[1], shape[0], bias=f"{owner}.bias" in shapes))
        elif "." not in name:
            module.register_parameter(name, nn.Parameter(torch.zeros(shape)))
    return module
