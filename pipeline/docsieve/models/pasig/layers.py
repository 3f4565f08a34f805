"""The equations of PaSIG's four kinds of layer, on PyTorch's tensors in training and NumPy's arrays in prediction.

All use m = Ã h (Eq. 7), and only through a linear map, `send`. As (Ã h) W = Ã (h W), the last layer propagates one
number per class and not the hidden width, and a saved model needs only what each word sends.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

type Array = Any


@dataclass(frozen=True)
class Operations:
    """What the two libraries spell differently."""

    concatenate: Callable[..., Array]
    sigmoid: Callable[..., Array]
    relu: Callable[..., Array]
    lerp: Callable[..., Array]
    dense: Callable[..., Array]
    """From a NumPy array."""
    sparse: Callable[..., Array]
    """From a SciPy matrix."""


NUMPY = Operations(
    concatenate=np.concatenate,
    sigmoid=lambda values: (1 + np.tanh(values / 2)) / 2,
    relu=lambda values: np.maximum(values, 0),
    lerp=lambda start, end, weight: start + weight * (end - start),
    dense=lambda array: array.astype(np.float32, copy=False),
    sparse=lambda matrix: matrix,
)


class Layer(ABC):
    def __init__(self, weights: Mapping[str, Array], operations: Operations) -> None:
        self.w, self.ops = weights, operations

    @staticmethod
    @abstractmethod
    def shapes(inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
        """Of its weights. Those named `NAME.weight` and `NAME.bias` start as a linear layer's do, the others at 0."""

    @abstractmethod
    def send(self, states: Array) -> Array:
        """A linear map without bias."""

    @abstractmethod
    def merge(self, states: Array, received: Array, is_text: Array) -> Array:
        """The new states before the activation, from the old ones and `send(m)`."""

    def merge_aggregated(self, states: Array, aggregated: Array, is_text: Array) -> Array:
        """`merge`, where m itself is at hand, as it is in the first layer."""
        return self.merge(states, self.send(aggregated), is_text)

    def _times(self, states: Array, *names: str) -> Array:
        """The products with those matrices, side by side."""
        matrices = [self.w[f"{name}.weight"] for name in names]
        return states @ (self.ops.concatenate(matrices) if names[1:] else matrices[0]).T


class GFUS(Layer):
    """Gated fusion: λ = sigmoid(h W_h + m W_m + β t), h' = (λ h + (1 - λ) m) W_t. Eq. 8 to 10; t is 1 for a text."""

    @staticmethod
    def shapes(inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
        gates = {"own_gate.weight": (1, inputs), "neighbour_gate.weight": (1, inputs)}
        return {"transform.weight": (outputs, inputs), **gates, "type_logit": (1,)}  # β is its sigmoid, so in [0, 1].

    def send(self, states: Array) -> Array:
        """[nodes, outputs + 1]: h W_t beside h W_m."""
        return self._times(states, "transform", "neighbour_gate")

    def merge(self, states: Array, received: Array, is_text: Array) -> Array:
        own = self._times(states, "transform", "own_gate")
        return self.ops.lerp(received[:, :-1], own[:, :-1], self._gate(own[:, -1:], received[:, -1:], is_text))

    def merge_aggregated(self, states: Array, aggregated: Array, is_text: Array) -> Array:
        """Mixing first saves a product with W_t."""
        gate = self._gate(self._times(states, "own_gate"), self._times(aggregated, "neighbour_gate"), is_text)
        return self._times(self.ops.lerp(aggregated, states, gate), "transform")

    def _gate(self, own: Array, neighbours: Array, is_text: Array) -> Array:
        return self.ops.sigmoid(own + neighbours + self.ops.sigmoid(self.w["type_logit"]) * is_text)


class GCN(Layer):
    """h' = m W + b. The paper compares GFUS with this and the next two (its Section 4.4)."""

    @staticmethod
    def shapes(inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
        return {"neighbours.weight": (outputs, inputs), "bias": (outputs,)}

    def send(self, states: Array) -> Array:
        return self._times(states, "neighbours")

    def merge(self, states: Array, received: Array, is_text: Array) -> Array:
        return received + self.w["bias"]


class SAGE(GCN):
    """h' = [h, m] W + b."""

    @staticmethod
    def shapes(inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
        return GCN.shapes(inputs, outputs) | {"own.weight": (outputs, inputs)}

    def merge(self, states: Array, received: Array, is_text: Array) -> Array:
        return self._times(states, "own") + received + self.w["bias"]


class GIN(GCN):
    """h' = MLP((1 + ε) h + m), where the MLP has two layers and ε is learned."""

    @staticmethod
    def shapes(inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
        hidden = max(outputs, 64)  # With two classes, a hidden layer of two units often dies.
        return GCN.shapes(inputs, hidden) | {
            "epsilon": (1,),
            "output.weight": (outputs, hidden),
            "output.bias": (outputs,),
        }

    def merge(self, states: Array, received: Array, is_text: Array) -> Array:
        hidden = self.ops.relu((1 + self.w["epsilon"]) * self.send(states) + received + self.w["bias"])
        return self._times(hidden, "output") + self.w["output.bias"]


LAYERS: dict[str, type[GFUS | GCN]] = {"gfus": GFUS, "gcn": GCN, "gin": GIN, "sage": SAGE}
