"""The layers that the PaSIG paper compares with GFUS (its Section 4.4). All use the same weighted m = Ã h."""

import torch
from torch import Tensor, nn

from docsieve.models.pasig.layer import GraphLayer


class GCN(GraphLayer):
    """h' = m W + b."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.neighbours = nn.Linear(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def send(self, states: Tensor) -> Tensor:
        return self.neighbours(states)

    def merge(self, states: Tensor, received: Tensor, is_text: Tensor) -> Tensor:
        return received + self.bias


class SAGE(GCN):
    """h' = [h, m] W + b."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.own = nn.Linear(inputs, outputs, bias=False)

    def merge(self, states: Tensor, received: Tensor, is_text: Tensor) -> Tensor:
        return self.own(states) + received + self.bias


class GIN(GCN):
    """h' = MLP((1 + ε) h + m), where the MLP has two layers and ε is learned."""

    def __init__(self, inputs: int, outputs: int) -> None:
        hidden = max(outputs, 64)  # With two classes, a hidden layer of two units often dies.
        super().__init__(inputs, hidden)
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.output = nn.Linear(hidden, outputs)

    def merge(self, states: Tensor, received: Tensor, is_text: Tensor) -> Tensor:
        return self.output(torch.relu((1 + self.epsilon) * self.send(states) + received + self.bias))
