"""IIGAT's inter-layer attention (Eq. 5 to 8), for one node's states h(1) ... h(L):

    g(l)    = [forward LSTM's output at l | backward LSTM's output at l]
    beta(l) = softmax over l of s . g(l)
    final   = sum over l of beta(l) g(l)

Eq. 8 sums the LSTM's outputs, so the LSTM must be as wide as the network. Summing h(l) instead, as Jumping Knowledge
networks do, leaves it only the weighing, which a small one can do.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from docsieve.training.kernels import tanh


class LayerAttention(nn.Module):
    def __init__(self, hidden: int, size: int, sums_outputs: bool) -> None:
        super().__init__()
        self.forwards, self.backwards = _Lstm(hidden, size), _Lstm(hidden, size)
        self.score = nn.Parameter(torch.zeros(2 * size))
        self.sums_outputs = sums_outputs

    def forward(self, layers: Sequence[Tensor]) -> Tensor:
        """L tensors of [nodes, hidden] to one of [nodes, 2 x size] when it sums outputs, or else [nodes, hidden]."""
        ahead, behind = self.forwards(layers), self.backwards(layers[::-1])[::-1]
        outputs = [torch.cat(halves) for halves in zip(ahead, behind, strict=True)]  # Eq. 5, each [2 x size, nodes]
        beta = torch.cat([self.score[None] @ output for output in outputs]).softmax(0)  # Eq. 6 and 7
        if not self.sums_outputs:
            return _weighted_sum(layers, beta[..., None])
        final = _weighted_sum(outputs, beta)  # Eq. 8
        if final.requires_grad:
            final.register_hook(Tensor.contiguous)  # A transposed gradient would slow every step behind it.
        return final.T.contiguous()


def _weighted_sum(terms: Sequence[Tensor], weights: Tensor) -> Tensor:
    first, *rest = weights.unbind()
    total = terms[0] * first
    for term, weight in zip(terms[1:], rest, strict=True):
        total = total.addcmul_(term, weight)
    return total


class _Lstm(nn.Module):
    """`nn.LSTM`'s equations, laid out for a few steps over thousands of nodes: each gate is one contiguous block."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.from_input, self.from_state, self.bias = (
            nn.Parameter(torch.empty(4 * size, columns).uniform_(-(size**-0.5), size**-0.5))
            for columns in (inputs, size, 1)
        )

    def forward(self, steps: Sequence[Tensor]) -> list[Tensor]:
        """From [nodes, inputs] to [size, nodes] at each step."""
        outputs: list[Tensor] = []
        cell = None
        for step in steps:
            gates = torch.addmm(self.bias, self.from_input, step.T)
            if outputs:
                gates = gates.addmm_(self.from_state, outputs[-1])
            write, keep, candidate, show = gates.chunk(4)
            written = write.sigmoid() * tanh(candidate)
            cell = written if cell is None else written.addcmul(keep.sigmoid(), cell)
            outputs.append(show.sigmoid() * tanh(cell))
        return outputs
