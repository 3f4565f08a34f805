"""The weights of an encoder with BERT's arithmetic, as NumPy arrays. It needs neither torch nor transformers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors
from numpy.lib.stride_tricks import sliding_window_view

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
_MPNET = _BERT | {
    "qkv": "attention.attn.q attention.attn.k attention.attn.v",
    "others": "attention.attn.o intermediate.dense output.dense",
    "norms": "attention.LayerNorm output.LayerNorm",
}
_NAMES = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "camembert": _BERT,
    "distilbert": _DISTILBERT,
    "mpnet": _MPNET,
}
_FLOATS = {"F16": np.float16, "F32": np.float32, "F64": np.float64}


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
    qkv: list[Affine]
    """The queries', keys' and values'."""
    others: list[Affine]
    """Attention's output, and the two of the feed-forward block."""
    norms: list[Affine]
    """After attention, and after the feed-forward block."""

    def products(self) -> list[Affine]:
        """The four matrix products, with queries, keys and values as one."""
        matrices, biases = zip(*self.qkv, strict=True)
        return [(np.hstack(matrices), np.hstack(biases)), *self.others]


@dataclass(frozen=True)
class Bert:
    tokens: np.ndarray
    positions: np.ndarray
    """From the first token's, with the first segment's embedding added."""
    norm: Affine
    layers: dict[int, Layer]
    heads: int
    epsilon: float
    relative_bias: np.ndarray | None
    """MPNet's [buckets of distance, heads], which every layer adds to its attention scores."""

    @classmethod
    def read(cls, folder: Location) -> Bert:
        config = _config(folder)
        names = _NAMES[config["model_type"]]
        stored = {  # Older checkpoints have other names for a layer norm's weights, and transformers keeps them.
            name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias"): _as_float32(tensor)
            for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes())
            if "F" in tensor["dtype"]  # Some hold their position ids too.
        }

        def affine(name: str) -> Affine:
            return stored[f"{name}.weight"].T, stored[f"{name}.bias"]

        def layer(number: int) -> Layer:
            parts = (names[kind].split() for kind in ("qkv", "others", "norms"))
            return Layer(*([affine(f"{names['layer']}.{number}.{name}") for name in part] for part in parts))

        # RoBERTa and its kin number positions from after the padding id.
        first = 0 if config["model_type"] in ("bert", "distilbert") else config["pad_token_id"] + 1
        segment = stored.get("embeddings.token_type_embeddings.weight", np.zeros(1, np.float32))[0]
        return cls(
            stored["embeddings.word_embeddings.weight"],
            stored["embeddings.position_embeddings.weight"][first:] + segment,
            affine("embeddings.LayerNorm"),
            {number: layer(number) for number in range(config[names["depth"]])},
            config[names["heads"]],
            config.get("layer_norm_eps", 1e-12),
            stored.get("encoder.relative_attention_bias.weight"),
        )

    def attention_bias(self, length: int) -> np.ndarray | None:
        """[1, heads, length, length], for MPNet.

        Each direction has 16 buckets: one for each distance under 8, and then two for each doubling (Raffel et al.).
        """
        if self.relative_bias is None:
            return None
        offsets = np.arange(1 - length, length)  # From the query to the key.
        distances = np.abs(offsets)
        far = 8 + (2 * np.log2(np.maximum(distances, 8) / 8)).astype(int)
        buckets = np.where(distances < 8, distances, np.minimum(far, 15)) + 16 * (offsets > 0)
        return sliding_window_view(self.relative_bias[buckets].T, length, axis=1)[None, :, ::-1].copy()


def _as_float32(tensor: dict[str, Any]) -> np.ndarray:
    if tensor["dtype"] == "BF16":  # NumPy lacks the type, which is the upper half of a float32.
        values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        values = np.frombuffer(tensor["data"], _FLOATS[tensor["dtype"]]).astype(np.float32, copy=False)
    return values.reshape(tensor["shape"])


def _config(folder: Location) -> dict[str, Any]:
    return (folder / "config.json").read_json()
