"""Training PaSIG on the whole graph, or PaSIG-S on sampled neighbourhoods."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from docsieve.config.settings import Settings
from docsieve.models.pasig.graph import TextGraph
from docsieve.models.pasig.inference import CachedPaSIG, PasigDescription
from docsieve.models.pasig.network import PaSIG
from docsieve.models.pasig.sampler import Sampler
from docsieve.models.pasig.subgraph import Subgraph
from docsieve.progress import Report
from docsieve.store.arrays import write_arrays
from docsieve.store.location import Location
from docsieve.training.device import best_device
from docsieve.training.loop import Plan, fit
from docsieve.training.objective import summed_loss

_SENDERS_AT_ONCE = 8192


@dataclass(frozen=True)
class UnseenTexts:
    features: np.ndarray
    edges: csr_array
    """[texts, senders], not normalised. The senders are the graph's first nodes."""
    labels: np.ndarray


class PasigTraining:
    """A `Task` for `loop.fit`. Validation texts are outside the graph, just as they will be when it is used."""

    def __init__(
        self,
        settings: Settings,
        graph: TextGraph,
        features: np.ndarray,
        labels: np.ndarray,
        classes: int,
        validation: UnseenTexts,
    ) -> None:
        self.settings, self.graph, self.features, self.labels = settings, graph, features, labels
        self.validation, self.validation_labels = validation, validation.labels
        self.senders = validation.edges.shape[1]
        self.device = best_device()
        self.sampler = Sampler(graph.edges) if settings.model == "pasig-s" else None
        self.batch_size = settings.gnn.batch_size if self.sampler else graph.texts
        self._latest: tuple[np.ndarray, Subgraph] | None = None  # On the whole graph, every step has the same one.
        torch.manual_seed(settings.seed)
        self.model = PaSIG(settings.gnn, features.shape[1], classes, self.device)

    def run(self, folder: Location, report: Report) -> None:
        gnn = self.settings.gnn
        steps = math.ceil(self.graph.texts / self.batch_size)
        patience = gnn.patience and max(math.ceil(gnn.patience / steps), 2)
        optimizer = torch.optim.Adam(self.model.parameters(), gnn.learning_rate, fused=True)
        plan = Plan(gnn.epochs, patience, self.settings.seed, calibrated_later=self.settings.uses_ngrams)
        fit(self, optimizer, plan, folder, report)

    def write(self, file: Location) -> None:
        """For `CachedPaSIG.read`."""
        cached = self.cached()
        tensors = {**self.model.state_dict(), **{f"messages.{n}": sent for n, sent in enumerate(cached.messages)}}
        write_arrays(
            file, {name: own.cpu().numpy() for name, own in tensors.items()} | {"sender_scale": cached.sender_scale}
        )

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        rows = random.permutation(self.graph.texts) if self.sampler else np.arange(self.graph.texts)
        return np.array_split(rows, math.ceil(len(rows) / self.batch_size))

    def losses(self, rows: np.ndarray, seed: int) -> Iterator[Tensor]:
        if self.sampler or self._latest is None or not np.array_equal(self._latest[0], rows):
            self._latest = rows, self._around(self.graph.words + rows, self.settings.gnn.depth, seed)
        yield summed_loss(self.model(self._latest[1]), self.labels[rows])

    @torch.no_grad()
    def validation_logits(self, rows: np.ndarray) -> Tensor:
        return self.cached().states(self.validation.features[rows], self.validation.edges[rows])

    @torch.no_grad()
    def cached(self) -> CachedPaSIG:
        """The model as it stands, ready for unseen texts."""
        pieces = [self.model.messages(subgraph, count) for subgraph, count in self._sender_subgraphs]
        messages = [torch.cat(layer) for layer in zip(*pieces, strict=True)]
        return CachedPaSIG(
            PasigDescription.of(self.settings), self.model.equations, messages, self.graph.scale[: self.senders]
        )

    @cached_property
    def _sender_subgraphs(self) -> list[tuple[Subgraph, int]]:
        pieces = np.array_split(np.arange(self.senders), self.senders // _SENDERS_AT_ONCE + 1 if self.sampler else 1)
        return [(self._around(nodes, max(self.settings.gnn.depth - 1, 1), None), len(nodes)) for nodes in pieces]

    def _around(self, targets: np.ndarray, depth: int, seed: int | None) -> Subgraph:
        def rows(nodes: np.ndarray) -> csr_array:
            if self.sampler is None:
                return self.graph.edges[nodes]
            k = np.where(nodes < self.graph.words, self.settings.gnn.k2, self.settings.gnn.k1)
            return self.sampler.rows(nodes, k, seed)

        return Subgraph.around(targets, depth, self.graph, rows, self.features, self.device)
