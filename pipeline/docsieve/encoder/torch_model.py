"""A BERT-like model that gives each text, or word, one vector."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from docsieve.encoder.tokens import Pooling, TokenLists
from docsieve.encoder.usage import Usage
from docsieve.store.location import Location
from docsieve.store.on_disk import readable, writable
from docsieve.training.device import best_device

_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}  # On a CPU, a batch that stays in cache is fastest.


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Without its notices and progress bars. The process may be a user's, so they come back afterwards."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hook = transformers.logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(hook)


class Encoder(nn.Module):
    """Loads a folder that `pretrained` or `save` wrote, onto the best device."""

    def __init__(self, folder: Location, *, attention_dropout: bool = True) -> None:
        super().__init__()
        with quiet_transformers(), readable(folder) as path:
            config = transformers.AutoConfig.from_pretrained(path)
            if not attention_dropout:
                config.attention_probs_dropout_prob = config.attention_dropout = 0.0  # BERT's name, and DistilBERT's.
            self.model = transformers.AutoModel.from_pretrained(path, config=config, dtype=torch.float32)
        self.folder = folder
        self.width: int = config.hidden_size
        self.depth: int = config.num_hidden_layers
        # A rate to fine-tune it at. Wider and deeper encoders diverge at the rates that suit small ones.
        self.learning_rate: float = min(0.3 / (self.width * self.depth), 1e-3)
        self.pad_id: int = config.pad_token_id or 0
        self.device = best_device()
        self.batch_tokens = _BATCH_TOKENS[self.device.type]
        self.to(self.device).eval()

    def forward(self, tokens: TokenLists, rows: np.ndarray, pooling: Pooling) -> Tensor:
        """[rows, width], as one padded batch."""
        return self.pooled(tokens, rows, pooling, [self.depth])[0]

    def pooled(self, tokens: TokenLists, rows: np.ndarray, pooling: Pooling, layers: Sequence[int]) -> list[Tensor]:
        """[rows, width] after each of those layers, counted from 1. `pooling` is the last's: others take the mean."""
        ids, mask = (torch.from_numpy(array).to(self.device) for array in tokens.padded(rows, self.pad_id))
        output = self.model(input_ids=ids, attention_mask=mask, output_hidden_states=min(layers) < self.depth)
        states = (output.hidden_states[layer] if layer < self.depth else output.last_hidden_state for layer in layers)
        return [
            _pool(found, mask, pooling if n == self.depth else "mean") for n, found in zip(layers, states, strict=True)
        ]

    @torch.no_grad()
    def encode(self, tokens: TokenLists, pooling: Pooling, rows: np.ndarray | None = None) -> np.ndarray:
        """[rows, width] in fp32, for all texts by default, in batches of similar length."""
        rows = np.arange(len(tokens)) if rows is None else rows
        chosen = tokens.take(rows)
        vectors = np.empty((len(rows), self.width), np.float32)
        for batch in chosen.batches(np.arange(len(rows)), self.batch_tokens):
            vectors[batch] = self(chosen, batch, pooling).float().cpu().numpy()
        return vectors

    def save(self, folder: Location) -> None:
        with quiet_transformers(), writable(folder) as path:
            self.model.save_pretrained(path)
        for name in ("tokenizer.json", "tokenizer_config.json"):
            (self.folder / name).copy_to(folder / name)
        replace(Usage.read(self.folder), mean_exits=True).write(folder)


def _pool(states: Tensor, mask: Tensor, pooling: Pooling) -> Tensor:
    if pooling == "cls":
        return states[:, 0]
    states = states.float()  # A sum of many fp16 numbers loses its last digits.
    if pooling == "inner":
        states, mask = states[:, 1:-1], mask[:, 2:]
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
