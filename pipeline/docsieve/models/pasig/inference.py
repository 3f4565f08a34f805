"""A trained PaSIG without its graph: the weights, and what each node sends to unseen texts."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from docsieve.config.settings import Settings
from docsieve.models.pasig.graph import attach
from docsieve.models.pasig.network import PaSIG
from docsieve.models.pasig.sampler import Sampler
from docsieve.models.pasig.subgraph import csr_tensor
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location


@dataclass(frozen=True)
class CachedPaSIG:
    settings: Settings
    network: PaSIG
    messages: list[Tensor]
    """For each layer, [senders, the width that the layer sends]."""
    sender_scale: np.ndarray
    """The senders' D^-1/2 in the training graph."""

    @torch.no_grad()
    def logits(self, features: np.ndarray, edges: csr_array) -> Tensor:
        """For unseen texts, from their vectors and their raw [texts, senders] edge weights."""
        edges, loops = attach(edges, self.sender_scale, self.settings.graph.degree)
        if self.settings.model == "pasig-s":
            edges = Sampler(edges).rows(np.arange(len(features)), self.settings.gnn.k1, seed=None)
        like = self.messages[0]
        inputs, weights = (torch.from_numpy(array).to(like) for array in (features, loops[:, None]))
        return self.network.unseen(inputs, csr_tensor(edges, like.device), weights, self.messages)

    def write(self, file: Location) -> None:
        tensors = {**self.network.state_dict(), **{f"messages.{n}": sent for n, sent in enumerate(self.messages)}}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        write_arrays(file, {**arrays, "sender_scale": self.sender_scale, "widths": np.array(self.network.ends)})

    @classmethod
    def read(cls, file: Location, settings: Settings) -> CachedPaSIG:
        """On the CPU: beside the encoder's, its work is too small for a GPU to matter."""
        tensors = {name: torch.from_numpy(array) for name, array in read_arrays(file).items()}
        messages = [tensors.pop(f"messages.{number}") for number in range(settings.gnn.depth)]
        scale = tensors.pop("sender_scale").numpy()
        with torch.random.fork_rng(devices=[]):  # Loading a model leaves the caller's random numbers alone.
            network = PaSIG(settings.gnn, *tensors.pop("widths").tolist())
        network.load_state_dict(tensors)
        return cls(settings, network.eval(), messages, scale)
