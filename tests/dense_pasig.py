"""PaSIG's equations written out on dense matrices, as the paper has them."""

import numpy as np
import torch


def adjacency(train, unseen, degree):
    """Eq. 13 with senders in rows, normalised, and then transposed. The training nodes keep their degrees."""
    (m, n), p = train.shape, len(unseen)
    a = np.eye(n + m + p)
    a[:n, n : n + m], a[n : n + m, :n], a[:n, n + m :] = train.T, train, unseen.T
    degrees = a.sum(axis=0 if degree == "in" else 1)
    degrees[: n + m] = a[: n + m, : n + m].sum(axis=0 if degree == "in" else 1)
    return torch.tensor((a / np.sqrt(np.outer(degrees, degrees))).T, dtype=torch.float32)


def layer(module, a, h, t):
    m = a @ h
    if hasattr(module, "type_logit"):
        gate = torch.sigmoid(module.own_gate(h) + module.neighbour_gate(m) + module.type_logit.sigmoid() * t)
        return module.transform(gate * h + (1 - gate) * m)
    if hasattr(module, "epsilon"):
        return module.output(torch.relu(module.neighbours((1 + module.epsilon) * h + m) + module.bias))
    if hasattr(module, "own"):
        return torch.cat([h, m], 1) @ torch.cat([module.own.weight, module.neighbours.weight], 1).T + module.bias
    return module.neighbours(m) + module.bias


def forward(network, a, features, words):
    device, texts = next(network.parameters()).device, torch.arange(len(a)) >= words
    a, h, t = (tensor.to(device) for tensor in (a, torch.from_numpy(features), texts.float()[:, None]))
    for number, module in enumerate(network.layers):
        h = layer(module, a, h.relu() if number else h, t)
    return h
