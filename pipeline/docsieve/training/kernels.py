"""Two operations that would otherwise take up to a third of a graph network's time on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        result = (values * 2).sigmoid_().mul_(2).sub_(1)
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


def tanh(values: Tensor) -> Tensor:
    """2 sigmoid(2x) - 1, because PyTorch's sigmoid is over three times as fast as its tanh."""
    return _Tanh.apply(values)


def dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout that cuts eight decisions from each random number, so the rate is rounded down to a 256th."""
    dropped = int(rate * 256)
    if not dropped:
        return values
    numbers = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device).random_(-(2**63), None)
    draws = numbers.view(torch.uint8)[: values.numel()].view(values.shape)
    return values * draws.to(values.dtype).ge_(dropped).mul_(256 / (256 - dropped))


class _Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.p if self.training else 0)


def use_fast_dropout(model: nn.Module) -> None:
    """Put `dropout` in place of the model's own, which draws its mask on one thread."""
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, _Dropout(module.p).train(module.training))
