"""How long PaSIG takes to train here, from the corpus's tokens and a timed layer of each encoder's size."""

import time
from collections.abc import Mapping
from functools import cache

import numpy as np
import torch

from docsieve.config.settings import Settings
from docsieve.training.device import best_device, has_bf16

BASE_SIZE = 768, 12
"""The width and depth of the encoders that `best` and `paper` use."""
_START_SECONDS = 45
_GRAPH_SECONDS_PER_TOKEN = 2e-5  # The graph network and the n-gram model.
_EXIT_READINGS = 1.2  # What trying the exits costs, in full readings of the validation texts.

_INT8_SPEEDUPS = {"train": 5, "validation": 2, "test": 2}  # Over the layer that is timed.


def training_seconds(settings: Settings, size: tuple[int, int], lengths: np.ndarray, rows: Mapping[str, int]) -> float:
    """`size` is the encoder's width and depth, `lengths` a sample of the texts' in tokens, and `rows` by split."""
    (width, depth), tuning = size, settings.finetune
    whole = np.minimum(lengths, settings.encoder.max_tokens)
    windows = [tuning.window >> halvings for halvings in range(3)] if tuning.window else [whole.max()]
    excerpts = [np.minimum(whole, window).mean() for window in windows]
    speedups = _INT8_SPEEDUPS if tuning.precision == "auto" else {}
    encoded = sum(count / speedups.get(split, 1) for split, count in rows.items())
    read = (encoded + _EXIT_READINGS * rows["validation"]) * whole.mean()
    learned = 0.0
    if tuning.enabled:
        epochs = tuning.epochs_for(rows["train"])
        learned = epochs * rows["train"] * float(np.mean(excerpts))
        read += epochs * rows["validation"] * excerpts[0]
    reading, learning = _layer_seconds(width, False), _layer_seconds(width, True, tuning.precision == "auto")
    graph = _GRAPH_SECONDS_PER_TOKEN * rows["train"] * lengths.mean()
    return float(_START_SECONDS + graph + depth * (read * reading + learned * learning))


@cache
def _layer_seconds(width: int, backward: bool, mixed: bool = False) -> float:
    """For one token."""
    device = best_device()
    layer = torch.nn.TransformerEncoderLayer(width, 1, 4 * width, 0.0, "gelu", batch_first=True, device=device)
    states = torch.randn(8 if device.type == "cpu" else 64, 96, width, device=device, requires_grad=backward)
    times = []
    for _ in range(3):
        started = time.perf_counter()
        with torch.set_grad_enabled(backward), torch.autocast(device.type, torch.bfloat16, mixed and has_bf16(device)):
            total = layer(states).square().sum()
        if backward:
            total.backward()
        total.item()  # Waits for a GPU.
        times.append(time.perf_counter() - started)
    return min(times) / states[..., 0].numel()
