"""The weights of an encoder with BERT's arithmetic, as NumPy arrays. It needs no transformers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from docsieve.store.location import Location

Affine = tuple[np.ndarray, np.ndarray]
"""A matrix [inputs, outputs], or a layer norm's scale, and then the bias."""

_BERT = {
    "layer": "encoder.layer",
    "qkv": "attention.self.query attention.self.key attention.self.value",
    "others": "attention.output.dense intermediate.dense output.dense",
    "norms": "attention.output.LayerNorm output.LayerNorm",
    "heads": "num_attention_heads",
    "depth": "num_hidden_layers",
}
_DISTILBERT = {
    "layer": "transformer.layer",
    "qkv": "attention.q_lin attention.k_lin attention.v_lin",
    "others": "attention.out_lin ffn.lin1 ffn.lin2",
    "norms": "sa_layer_norm output_layer_norm",
    "heads": "n_heads",
    "depth": "n_layers",
}
_NAMES = {"bert": _BERT, "roberta": _BERT, "xlm-roberta": _BERT, "camembert": _BERT, "distilbert": _DISTILBERT}


def is_bert(folder: Location) -> bool:
    """Whether `Bert` describes this encoder. Any other runs through transformers."""
    config = _config(folder)
    return (
        config["model_type"] in _NAMES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def encoder_size(folder: Location) -> tuple[int, int]:
    """The width and the depth, of any encoder."""
    config = _config(folder)
    if "hidden_size" not in config or "num_hidden_layers" not in config:  # It has its own names for them.
        from transformers import AutoConfig

        named = AutoConfig.for_model(**config)
        return named.hidden_size, named.num_hidden_layers
    return config["hidden_size"], config["num_hidden_layers"]


def layers_name(folder: Location) -> str:
    """Where transformers keeps such an encoder's list of layers."""
    return _NAMES[_config(folder)["model_type"]]["layer"]


@dataclass(frozen=True)
class Layer:
    products: list[Affine]
    """Queries, keys and values together; attention's output; and the two of the feed-forward block."""
    norms: list[Affine]
    """After attention, and after the feed-forward block."""


@dataclass(frozen=True)
class Bert:
    tokens: np.ndarray
    positions: np.ndarray
    """From the first token's, with the first segment's embedding added."""
    norm: Affine
    layers: list[Layer]
    heads: int
    epsilon: float

    @classmethod
    def read(cls, folder: Location) -> Bert:
        import safetensors.torch  # NumPy has no bf16.

        config = _config(folder)
        names = _NAMES[config["model_type"]]
        stored = {  # Older checkpoints have other names for a layer norm's weights, and transformers keeps them.
            name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias"): tensor.float().numpy()
            for name, tensor in safetensors.torch.load((folder / "model.safetensors").read_bytes()).items()
        }

        def affine(name: str) -> Affine:
            return stored[f"{name}.weight"].T, stored[f"{name}.bias"]

        def layer(number: int) -> Layer:
            qkv, others, norms = (
                [affine(f"{names['layer']}.{number}.{name}") for name in names[kind].split()]
                for kind in ("qkv", "others", "norms")
            )
            matrices, biases = zip(*qkv, strict=True)
            return Layer([(np.hstack(matrices), np.hstack(biases)), *others], norms)

        # RoBERTa and its kin number positions from after the padding id.
        first = 0 if config["model_type"] in ("bert", "distilbert") else config["pad_token_id"] + 1
        segment = stored.get("embeddings.token_type_embeddings.weight", np.zeros(1, np.float32))[0]
        return cls(
            stored["embeddings.word_embeddings.weight"],
            stored["embeddings.position_embeddings.weight"][first:] + segment,
            affine("embeddings.LayerNorm"),
            [layer(number) for number in range(config[names["depth"]])],
            config[names["heads"]],
            config.get("layer_norm_eps", 1e-12),
        )


def _config(folder: Location) -> dict[str, Any]:
    return (folder / "config.json").read_json()
