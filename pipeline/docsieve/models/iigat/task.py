"""Training IIGAT on documents' graphs."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from docsieve.config.settings import Settings
from docsieve.models.iigat.batches import GraphBatch, graph_batches
from docsieve.models.iigat.network import Iigat
from docsieve.progress import Report
from docsieve.store.location import Location
from docsieve.training.device import best_device
from docsieve.training.loop import Plan, fit
from docsieve.training.objective import summed_loss

_WORDS_AT_ONCE = 16_384


class IigatTraining:
    """A `Task` for `loop.fit`. Its graphs have been through `WordPairs.with_rows`."""

    def __init__(
        self,
        settings: Settings,
        vectors: np.ndarray,
        ppmi: np.ndarray,
        classes: int,
        train: tuple[pa.Table, np.ndarray],
        validation: tuple[pa.Table, np.ndarray],
    ) -> None:
        torch.manual_seed(settings.seed)
        self.settings, self.seed, self.device = settings.iigat, settings.seed, best_device()
        self.calibrated_later = settings.uses_ngrams
        self.model = Iigat(self.settings, vectors.shape[1], torch.from_numpy(ppmi), classes).to(self.device)
        blank = np.zeros((1, vectors.shape[1]), vectors.dtype)  # The `Lexicon`'s last row.
        self.vectors = torch.from_numpy(np.concatenate([vectors, blank])).to(self.device)
        self.graphs, self.labels = train
        self.validation_graphs, self.validation_labels = validation

    def run(self, folder: Location, report: Report) -> None:
        settings = self.settings
        steps = math.ceil(len(self.labels) / settings.batch_size)
        stretch = max(math.ceil(settings.min_steps / (settings.epochs * steps)), 1)
        plan = Plan(
            settings.epochs * stretch,
            settings.patience and settings.patience * stretch,
            self.seed,
            linear_schedule=settings.schedule == "linear",
            averaging=1 - 1 / steps if settings.averaging else 0,
            calibrated_later=self.calibrated_later,
        )
        fit(self, self.optimizer(), plan, folder, report)

    def optimizer(self) -> torch.optim.Optimizer:
        trained = [weight for weight in self.model.parameters() if weight.requires_grad]
        return torch.optim.Adam(
            trained, self.settings.learning_rate, weight_decay=self.settings.weight_decay, fused=True
        )

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        rows, size = random.permutation(len(self.labels)), self.settings.batch_size
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def losses(self, rows: np.ndarray, seed: int) -> Iterator[Tensor]:
        for part, graphs in graph_batches(self.graphs.take(rows), self.device):
            yield summed_loss(self._logits(graphs), self.labels[rows][part])  # Eq. 11

    def validation_logits(self, rows: np.ndarray) -> Tensor:
        batches = graph_batches(self.validation_graphs.take(rows), self.device)
        return torch.cat([self._logits(graphs) for _, graphs in batches])

    @torch.no_grad()
    def projected_words(self) -> np.ndarray:
        """The trained network's view of every word, in fp16."""
        parts = [self.model.project_words(part.float()).half() for part in self.vectors.split(_WORDS_AT_ONCE)]
        return torch.cat(parts).cpu().numpy()

    def _logits(self, graphs: GraphBatch) -> Tensor:
        return self.model(self.model.project_words(self.vectors.index_select(0, graphs.words).float()), graphs)
