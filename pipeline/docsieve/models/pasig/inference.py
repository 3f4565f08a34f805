"""A trained PaSIG without its graph: the weights, and what each node sends to unseen texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from docsieve.config.base import Section
from docsieve.config.settings import Settings
from docsieve.models.pasig.graph import Degree, attach
from docsieve.models.pasig.layers import LAYERS, NUMPY, Array, Layer
from docsieve.models.pasig.sampler import Sampler
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location


class PasigDescription(Section):
    """What a saved model says of its network."""

    layer: str
    depth: int
    degree: Degree
    has_edges: bool
    sampled_words: int | None
    """PaSIG-S: the most neighbours that a text receives from."""
    similar_texts: int | None
    """With text-text edges, the training texts that a text receives from."""
    similar_tokens: int
    """How many of a text's tokens are read to find those. 0 without such edges."""

    @classmethod
    def of(cls, settings: Settings) -> PasigDescription:
        return cls(
            layer=settings.gnn.layer,
            depth=settings.gnn.depth,
            degree=settings.graph.degree,
            has_edges=settings.graph.enabled,
            sampled_words=settings.gnn.k1 if settings.model == "pasig-s" else None,
            similar_texts=settings.text_edges.neighbours if settings.uses_text_edges else None,
            similar_tokens=settings.encoder.max_tokens * settings.uses_text_edges,
        )


@dataclass(frozen=True)
class CachedPaSIG:
    description: PasigDescription
    layers: Sequence[Layer]
    messages: Sequence[Array]
    """For each layer, [senders, the width that the layer sends]."""
    sender_scale: np.ndarray
    """The senders' D^-1/2 in the training graph."""

    def states(self, features: np.ndarray, edges: csr_array, depth: int | None = None) -> Array:
        """After `depth` layers, or the logits, of unseen texts with these vectors and raw [texts, senders] edges."""
        edges, loops = attach(edges, self.sender_scale, self.description.degree)
        if self.description.sampled_words:
            edges = Sampler(edges).rows(np.arange(len(features)), self.description.sampled_words, seed=None)
        ops = self.layers[0].ops
        states, matrix, own = ops.dense(features), ops.sparse(edges), ops.dense(loops[:, None])
        for number, (layer, sent) in enumerate(zip(self.layers[:depth], self.messages, strict=False)):
            states = ops.relu(states) if number else states
            states = layer.merge(states, matrix @ sent + own * layer.send(states), 1)
        return states

    @classmethod
    def read(cls, file: Location, description: PasigDescription) -> CachedPaSIG:
        """In NumPy: beside the encoder's, its work is too small for a GPU to matter."""
        arrays, numbers = read_arrays(file), range(description.depth)
        weights = ({name.removeprefix(f"layers.{n}."): array for name, array in arrays.items()} for n in numbers)
        layers = [LAYERS[description.layer](own, NUMPY) for own in weights]
        return cls(description, layers, [arrays[f"messages.{n}"] for n in numbers], arrays["sender_scale"])
