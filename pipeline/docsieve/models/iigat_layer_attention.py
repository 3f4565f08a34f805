"""IIGAT's inter-layer attention (Eq. 5 to 8), for one node's states h(1) ... h(L):

    g(l)    = [forward LSTM's output at l | backward LSTM's output at l]
    beta(l) = softmax over l of s . g(l)
    final   = sum over l of beta(l) g(l)

Eq. 8 sums the LSTM's outputs. PyG's `JumpingKnowledge` sums its inputs, so it is another model.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from docsieve.models.iigat_kernels import tanh


class LayerAttention(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.forwards, self.backwards = _Lstm(hidden, hidden // 2), _Lstm(hidden, hidden // 2)
        self.score = nn.Parameter(torch.zeros(hidden))

    def forward(self, layers: Sequence[Tensor]) -> Tensor:
        """L tensors of [nodes, hidden] to one."""
        ahead, behind = self.forwards(layers), self.backwards(layers[::-1])[::-1]
        outputs = [torch.cat(halves) for halves in zip(ahead, behind, strict=True)]  # Eq. 5, each [hidden, nodes]
        beta = torch.cat([self.score[None] @ output for output in outputs]).softmax(0).unbind()  # Eq. 6 and 7
        final = outputs[0] * beta[0]
        for output, weight in zip(outputs[1:], beta[1:], strict=True):
            final = final.addcmul(output, weight)  # Eq. 8
        return final.T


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
