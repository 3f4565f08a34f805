"""The workers that train one model together: one process, or the ranks of a torch process group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> ProcessGroup:
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    @property
    def leads(self) -> bool:
        """Whether this is the one worker that writes files."""
        return self.rank == 0

    def share(self, rows: np.ndarray) -> np.ndarray:
        """This worker's part of rows that every worker holds. It may be empty."""
        return rows[self.rank :: self.size]

    def sum(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def sum_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Give every worker the sum of all workers' gradients, in one message."""
        if self.size == 1:
            return
        own = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in parameters]
        used = own[0].new_tensor([weight.grad is not None for weight in parameters])
        total = self.sum(torch.cat([*(gradient.flatten() for gradient in own), used]))
        *gradients, used = total.split([*(weight.numel() for weight in parameters), len(parameters)])
        for weight, gradient, by_any in zip(parameters, gradients, used.tolist(), strict=True):
            weight.grad = gradient.view_as(weight) if by_any else None
