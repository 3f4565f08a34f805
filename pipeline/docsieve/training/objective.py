"""What every network is trained and validated on.

`labels` holds a class number for each text or, with several labels per text, a [texts, classes] matrix of booleans.
A student's are its teacher's logits.
"""

import numpy as np
import torch
from torch import Tensor, nn


def summed_loss(logits: Tensor, labels: np.ndarray) -> Tensor:
    truth = torch.from_numpy(labels).to(logits.device)
    if truth.is_floating_point():
        return (logits.float() - truth).square().sum() / truth.shape[1] ** 0.5
    if labels.ndim == 1:
        return nn.functional.cross_entropy(logits.float(), truth, reduction="sum")
    # log(1 + sum of exp(-s) over a text's labels) + log(1 + sum of exp(s) over the rest): Su et al.'s ZLPR loss.
    # With one sigmoid for each class, the first epochs would go on learning that most labels are rare.
    sides = torch.stack([(-logits).masked_fill(~truth, -torch.inf), logits.masked_fill(truth, -torch.inf)])
    return nn.functional.pad(sides.float(), (0, 1)).logsumexp(-1).sum()


def validation_sums(logits: Tensor, labels: np.ndarray, temperatures: tuple[float, ...]) -> Tensor:
    """The number of texts that are wholly right, then the summed Brier score at each temperature."""
    truth = torch.from_numpy(labels).to(logits.device)
    if labels.ndim == 1:
        right = logits.argmax(1) == truth
        truth = truth[:, None] == torch.arange(logits.shape[1], device=logits.device)
        probabilities = [(logits / temperature).softmax(1) for temperature in temperatures]
    else:
        right = ((logits > 0) == truth).all(1)
        probabilities = [(logits / temperature).sigmoid() for temperature in temperatures]
    return torch.stack([right.sum().float(), *((found - truth.float()).square().sum() for found in probabilities)])
