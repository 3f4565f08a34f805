"""Fine-tuning the encoder under linear heads: one on its last layer, and one on each layer where a text may exit."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from docsieve.config.settings import Settings
from docsieve.corpus.shards import sample_rows, truth_matrix
from docsieve.encoder.heads import Heads, exit_layers
from docsieve.encoder.probing import leave_one_out
from docsieve.encoder.tokens import TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.progress import Report
from docsieve.store.location import Location
from docsieve.training.device import has_bf16
from docsieve.training.kernels import use_fast_dropout
from docsieve.training.loop import Plan, fit
from docsieve.training.objective import summed_loss

_POOL = 16  # Batches are cut from pools of this many, sorted by length: little padding, and still mixed classes.
_HEAD_RATE = 1e-3  # At the encoder's rate the heads would still be learning at the end.
_PROBE_TEXTS, _PROBE_TEXTS_PER_CLASS, _PROBE_TOKENS = 1000, 20, 64
_SCALES = np.geomspace(1, 32, 11)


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
        self.settings, self.pooling, self.seed = settings.finetune, settings.encoder.pooling, settings.seed
        self.encoder = encoder
        self.layers = exit_layers(encoder.depth) if self.settings.exit_weight else (encoder.depth,)
        self.linears = [nn.Linear(encoder.width, classes).to(encoder.device) for _ in self.layers]
        self.model = nn.ModuleList([self.encoder, nn.ModuleList(self.linears)])
        self.tokens, self.labels = train
        self.validation_tokens, self.validation_labels = validation
        if self.settings.window:
            self.validation_tokens = self.validation_tokens.prefixes(self.settings.window)
        encoder.model.get_input_embeddings().requires_grad_(self.settings.embeddings)
        if self.settings.precision == "auto" and encoder.device.type == "cpu":
            use_fast_dropout(encoder.model)
            if has_bf16(encoder.device):  # In bf16, the fused kernel's backward pass takes four times as long.
                encoder.model.set_attn_implementation("eager")

    def run(self, folder: Location, report: Report) -> Heads:
        settings = self.settings
        rate = settings.learning_rate or self.encoder.learning_rate * (settings.batch_size / 16) ** 0.5
        if settings.quick_heads:
            self._start_heads()
        groups = [
            {"params": [weight for weight in self.encoder.parameters() if weight.requires_grad], "lr": rate},
            {"params": list(self.model[1].parameters()), "lr": max(rate, _HEAD_RATE) if settings.quick_heads else rate},
        ]
        plan = Plan(
            settings.epochs_for(len(self.labels)),
            settings.patience,
            self.seed,
            linear_schedule=settings.schedule == "linear",
            clip=1.0,
            calibrated_later=True,
        )
        fit(self, torch.optim.AdamW(groups, weight_decay=0.01, fused=True), plan, folder, report)
        weights, biases = (
            np.stack([getattr(linear, name).detach().cpu().numpy().T for linear in self.linears])
            for name in ("weight", "bias")
        )
        return Heads(np.array(self.layers), weights, biases)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        size = self.settings.batch_size
        rows = random.permutation(len(self.labels))
        rows = rows[np.lexsort([self.tokens.lengths[rows], np.arange(len(rows)) // (size * _POOL)])]
        return [rows[start : start + size] for start in random.permutation(np.arange(0, len(rows), size))]

    def losses(self, rows: np.ndarray, seed: int) -> Iterator[Tensor]:
        tokens, labels = self._excerpts(rows, seed), self.labels[rows]
        for batch in tokens.batches(np.arange(len(rows)), self.encoder.batch_tokens):
            with self._precision():
                pooled = self.encoder.pooled(tokens, batch, self.pooling, self.layers)
                logits = [linear(vectors) for linear, vectors in zip(self.linears, pooled, strict=True)]
            *early, last = (summed_loss(found, labels[batch]) for found in logits)
            yield last + self.settings.exit_weight * sum(early) / max(len(early), 1)

    def validation_logits(self, rows: np.ndarray) -> Tensor:
        with self._precision():
            vectors = self.encoder.encode(self.validation_tokens, self.pooling, rows)
        return self.linears[-1](torch.from_numpy(vectors).to(self.encoder.device))

    @torch.no_grad()
    def _start_heads(self) -> None:
        """Fit each head to the frozen encoder, as a random one's gradients would spoil its features (Kumar et al.)."""
        classes = self.linears[0].out_features
        rows = sample_rows(len(self.labels), max(_PROBE_TEXTS, _PROBE_TEXTS_PER_CLASS * classes), self.seed)
        tokens = self.tokens.take(rows).prefixes(_PROBE_TOKENS)
        batches = list(tokens.batches(np.arange(len(rows)), self.encoder.batch_tokens))
        self.encoder.train()  # With dropout, or a head would lean on differences that its noise drowns.
        with self._precision():
            pooled = [self.encoder.pooled(tokens, batch, self.pooling, self.layers) for batch in batches]
        labels = self.labels[rows[np.concatenate(batches)]]
        for linear, pieces in zip(self.linears, zip(*pooled, strict=True), strict=True):
            weights, biases = _ridge_head(torch.cat(pieces).double().cpu().numpy(), labels, classes)
            linear.weight.copy_(torch.from_numpy(weights.T))
            linear.bias.copy_(torch.from_numpy(biases))

    def _excerpts(self, rows: np.ndarray, seed: int) -> TokenLists:
        """Each text's opening and a random later span, together a quarter, a half or all of the window.

        A step then costs a third of one on long texts, each epoch shows a text differently, and the encoder learns
        to answer from a prefix. A text's excerpt depends on the step alone, and not on which worker has it.
        """
        chosen = self.tokens.take(rows)
        if not self.settings.window:
            return chosen
        size = self.settings.window >> int(np.random.default_rng(seed).integers(3))
        opening, skipped = np.array([np.random.default_rng([seed, row]).random(2) for row in rows]).T
        spare = np.maximum(chosen.lengths - size, 0)
        return chosen.excerpts(size, (size * (0.25 + opening / 2)).astype(int), (skipped * (spare + 1)).astype(int))

    def _precision(self) -> torch.autocast:
        device = self.encoder.device
        return torch.autocast(device.type, torch.bfloat16, self.settings.precision == "auto" and has_bf16(device))


def _ridge_head(vectors: np.ndarray, labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights [width, classes] and biases of ridge regression, scaled to logits by its leave-one-out loss."""
    targets, mean = truth_matrix(labels, classes) - 0.5, vectors.mean(axis=0)
    centred = vectors - mean
    penalty = centred.var(axis=0).sum() + 1e-12
    weights = np.linalg.solve(centred.T @ centred + penalty * np.eye(len(mean)), centred.T @ targets)
    (held_out,) = leave_one_out(vectors, targets, np.ones(1))
    scale = min(_SCALES, key=lambda scale: summed_loss(torch.from_numpy(scale * held_out), labels).item())
    return scale * weights, scale * (targets.mean(axis=0) - mean @ weights)
