"""The hardware that this process computes on."""

import torch


def best_device() -> torch.device:
    """This process's GPU if it has one. Ray shows a worker only the GPU that it was given."""
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 products are native. Emulated ones are slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
