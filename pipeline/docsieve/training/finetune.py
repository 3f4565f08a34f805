"""Fine-tuning the encoder under a linear classifier, which is then thrown away."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from docsieve.config.settings import Settings
from docsieve.features.device import has_bf16
from docsieve.features.encoder import Encoder
from docsieve.features.tokens import TokenLists
from docsieve.models.kernels import use_fast_dropout
from docsieve.progress import Report
from docsieve.store.location import Location
from docsieve.training.loop import Plan, fit

_POOL = 16  # Batches are cut from pools of this many, sorted by length: little padding, and still mixed classes.


class FineTuning:
    """A `Task` for `loop.fit`."""

    def __init__(
        self,
        encoder: Encoder,
        settings: Settings,
        classes: int,
        train: tuple[TokenLists, np.ndarray],
        validation: tuple[TokenLists, np.ndarray],
    ) -> None:
        torch.manual_seed(settings.seed)
        self.encoder, self.head = encoder, nn.Linear(encoder.width, classes).to(encoder.device)
        self.model = nn.ModuleList([self.encoder, self.head])
        self.settings, self.pooling, self.seed = settings.finetune, settings.encoder.pooling, settings.seed
        self.tokens, self.labels = train
        self.validation_tokens, self.validation_labels = validation
        encoder.model.get_input_embeddings().requires_grad_(self.settings.embeddings)
        if self.settings.precision == "auto" and encoder.device.type == "cpu":
            use_fast_dropout(encoder.model)

    def run(self, folder: Location, report: Report) -> None:
        settings = self.settings
        rate = settings.learning_rate or self.encoder.learning_rate
        epochs = settings.epochs or min(max(math.ceil(12_000 / len(self.labels)), 2), 8)
        trained = [weight for weight in self.model.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(trained, rate, weight_decay=0.01, fused=True)
        plan = Plan(epochs, settings.patience, self.seed, linear_schedule=settings.schedule == "linear", clip=1.0)
        fit(self, optimizer, plan, folder, report)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        size = self.settings.batch_size
        rows = random.permutation(len(self.labels))
        rows = rows[np.lexsort([self.tokens.lengths[rows], np.arange(len(rows)) // (size * _POOL)])]
        return [rows[start : start + size] for start in random.permutation(np.arange(0, len(rows), size))]

    def losses(self, rows: np.ndarray, seed: int) -> Iterator[Tensor]:
        for batch in self.tokens.batches(rows, self.encoder.batch_tokens):
            with self._precision():
                logits = self.head(self.encoder(self.tokens, batch, self.pooling))
            labels = torch.from_numpy(self.labels[batch]).to(logits.device)
            yield nn.functional.cross_entropy(logits.float(), labels, reduction="sum")

    def validation_logits(self, rows: np.ndarray) -> Tensor:
        with self._precision():
            vectors = self.encoder.encode(self.validation_tokens, self.pooling, rows)
        return self.head(torch.from_numpy(vectors).to(self.encoder.device))

    def _precision(self) -> torch.autocast:
        device = self.encoder.device
        return torch.autocast(device.type, torch.bfloat16, self.settings.precision == "auto" and has_bf16(device))
