"""What PaSIG's four kinds of layer share: m = Ã h (Eq. 7), taken after the layer's linear map and not before."""

from abc import abstractmethod

from torch import Tensor, nn

from docsieve.models.pasig.subgraph import Block


class GraphLayer(nn.Module):
    """Each layer uses m only through a linear map, `send`. As (Ã h) W = Ã (h W), the last layer propagates one number
    per class and not the hidden width, and a saved model needs only what each word sends.
    """

    @abstractmethod
    def send(self, states: Tensor) -> Tensor:
        """A linear map without bias."""

    @abstractmethod
    def merge(self, states: Tensor, received: Tensor, is_text: Tensor) -> Tensor:
        """The new states before the activation, from the old ones and `send(m)`."""

    def merge_aggregated(self, states: Tensor, aggregated: Tensor, is_text: Tensor) -> Tensor:
        """`merge`, where m itself is at hand, as it is in the first layer."""
        return self.merge(states, self.send(aggregated), is_text)

    def forward(self, states: Tensor, block: Block, is_text: Tensor) -> Tensor:
        from docsieve.models.pasig.propagation import propagate

        received = propagate(self.send(states), block)
        return self.merge(states[: len(received)], received, is_text[: len(received)])
