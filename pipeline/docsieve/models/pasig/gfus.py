"""PaSIG's gated fusion layer."""

import torch
from torch import Tensor, nn

from docsieve.models.pasig.layer import GraphLayer


class GFUS(GraphLayer):
    """λ = sigmoid(h W_h + m W_m + β t), h' = (λ h + (1 - λ) m) W_t: Eq. 8 to 10, with t = 1 for a text."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.transform = nn.Linear(inputs, outputs, bias=False)
        self.own_gate = nn.Linear(inputs, 1, bias=False)
        self.neighbour_gate = nn.Linear(inputs, 1, bias=False)
        self.type_logit = nn.Parameter(torch.zeros(1))  # β is its sigmoid, and so stays in [0, 1].

    def send(self, states: Tensor) -> Tensor:
        """[nodes, outputs + 1]: h W_t beside h W_m."""
        return states @ torch.cat([self.transform.weight, self.neighbour_gate.weight]).T

    def merge(self, states: Tensor, received: Tensor, is_text: Tensor) -> Tensor:
        outputs = self.transform.out_features
        neighbours, neighbour_gate = received.split([outputs, 1], dim=1)
        own, own_gate = (states @ torch.cat([self.transform.weight, self.own_gate.weight]).T).split([outputs, 1], dim=1)
        return torch.lerp(neighbours, own, self._gate(own_gate, neighbour_gate, is_text))

    def merge_aggregated(self, states: Tensor, aggregated: Tensor, is_text: Tensor) -> Tensor:
        """Mixing first saves a product with W_t."""
        gate = self._gate(self.own_gate(states), self.neighbour_gate(aggregated), is_text)
        return self.transform(torch.lerp(aggregated, states, gate))

    def _gate(self, own: Tensor, neighbours: Tensor, is_text: Tensor) -> Tensor:
        return torch.sigmoid(own + neighbours + self.type_logit.sigmoid() * is_text)
