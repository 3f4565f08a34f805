"""Fine-tuning a sentence encoder so that the cosine of two texts says whether they share a label."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from docsieve.config.settings import Settings
from docsieve.encoder.tokens import TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.models.pasig.text_edges.pairs import TextPairs
from docsieve.progress import Report
from docsieve.store.location import Location
from docsieve.training.loop import Plan, fit


class SimilarityTraining:
    """A `Task` for `loop.fit`, whose rows are pairs. The loss is Sentence-BERT's: (cosine - same)^2."""

    def __init__(
        self,
        encoder: Encoder,
        settings: Settings,
        train: tuple[TokenLists, TextPairs],
        validation: tuple[TokenLists, TextPairs],
    ) -> None:
        self.model, self.settings, self.seed = encoder, settings.text_edges, settings.seed
        self.tokens, self.pairs = train
        self.validation_tokens, self.validation_pairs = validation
        self.validation_labels = self.validation_pairs.same
        encoder.model.get_input_embeddings().requires_grad_(settings.finetune.embeddings)

    def run(self, folder: Location, report: Report) -> None:
        trained = [weight for weight in self.model.parameters() if weight.requires_grad]
        rate = self.settings.learning_rate or self.model.learning_rate
        optimizer = torch.optim.AdamW(trained, rate, weight_decay=0.01, fused=True)
        fit(self, optimizer, Plan(self.settings.epochs, None, self.seed, linear_schedule=True, clip=1), folder, report)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        count = len(self.pairs.same)
        return np.array_split(random.permutation(count), math.ceil(count / self.settings.batch_size))

    def losses(self, rows: np.ndarray, seed: int) -> Iterator[Tensor]:
        longest = self.tokens.lengths[self.pairs.rows[rows]].max()
        for part in np.array_split(rows, math.ceil(len(rows) / max(self.model.batch_tokens // (2 * longest), 1))):
            vectors = self.model(self.tokens, self.pairs.rows[part].T.ravel(), "mean")
            cosines = nn.functional.cosine_similarity(*vectors.chunk(2))
            yield (cosines - torch.from_numpy(self.pairs.same[part]).to(cosines)).square().sum()

    def validation_logits(self, rows: np.ndarray) -> Tensor:
        """With the cosine as the probability of a shared label, the loop's Brier score is twice the loss."""
        cosines = self.validation_cosines(rows).clamp(1e-6, 1 - 1e-6)
        return torch.stack([1 - cosines, cosines], dim=1).log()

    def validation_cosines(self, rows: np.ndarray) -> Tensor:
        texts, places = np.unique(self.validation_pairs.rows[rows].T.ravel(), return_inverse=True)
        vectors = torch.from_numpy(self.model.encode(self.validation_tokens, "mean", texts)[places])
        one, other = vectors.to(self.model.device).chunk(2)
        return nn.functional.cosine_similarity(one, other)

    def threshold(self) -> tuple[float | None, float | None]:
        """Table 8's threshold and its accuracy, on the validation pairs."""
        same = self.validation_labels
        if not len(same):
            return None, None
        return best_threshold(self.validation_cosines(np.arange(len(same))).cpu().numpy(), same)


def best_threshold(cosines: np.ndarray, same: np.ndarray) -> tuple[float, float]:
    """The threshold at which `cosine >= threshold` most often equals `same`, and how often it does."""
    candidates = np.unique(cosines)
    apart, alike = (np.searchsorted(np.sort(cosines[same == value]), candidates) for value in (0, 1))
    right = apart + same.sum() - alike
    return float(candidates[right.argmax()]), float(right.max() / len(same))
