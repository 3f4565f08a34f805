"""IIGAT's settings, and what each preset changes in them."""

from typing import Any, Literal

from pydantic import Field

from docsieve.config.base import Section


class IigatDescription(Section):
    """What a saved model says of its graphs and its network. To rename one of these takes an upgrade of the format."""

    tokenizer: Literal["regexp", "treebank"] = "regexp"
    """Which of NLTK's tokenisers cuts the words. Neither needs a download; `treebank` is slower."""
    max_tokens: int = Field(default=512, ge=1, le=20_000)
    """A text's graph is built from this many of its first words. The n-grams see them all."""
    window: int = Field(default=5, ge=1, le=64)
    """Words are joined when they share a sliding window of this length."""
    extra_words: int = Field(default=400_000, ge=0)
    """Also keep this many of the vectors' first words that the vocabulary lacks. With 0, such words are left out."""
    edges: Literal["vectors", "binary", "ppmi", "trained-ppmi"] = "vectors"
    """An edge's features: a learned vector, the number 1, the pair's PPMI, or a learned number that starts there."""
    edge_size: int = Field(default=8, ge=1, le=512)
    """The length of a learned edge vector."""
    depth: int = Field(default=2, ge=1, le=64)
    """The number of attention layers."""
    hidden: int = Field(default=256, ge=1, le=4096)
    """The width of a node's state."""
    skip: bool = True
    """Add a node's own message to what it receives."""
    layer_attention: Literal["outputs", "states", "none"] = "states"
    """A bi-LSTM weighs the layers and sums its own outputs (Eq. 8), or the layers' states. `none` averages them."""
    lstm_size: int = Field(default=8, ge=1, le=2048)
    """The width of each direction of that LSTM."""
    readout: Literal["mean", "attention"] = "attention"
    """A text's vector is the maximum over its nodes plus their mean, or plus a mean with learned weights."""


class IigatSettings(IigatDescription):
    """The per-document word graphs, the network and its training."""

    encoder_vectors: bool = True
    """Without `words.vectors`, take word vectors from the encoder's embedding table. When false, a file is required."""
    whiten: bool = True
    """Centre and partly whiten the word vectors."""
    pair_min_count: int = Field(default=30, ge=1)
    """A pair has features of its own if it is joined in this many training texts. The rest share by distance."""
    max_pairs: int = Field(default=50_000, ge=0)
    """Only this many of the commonest pairs have features of their own."""
    word_dropout: float = Field(default=0.5, ge=0, lt=1)
    """Dropout on the word vectors."""
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """Dropout between layers and on the text's vector."""
    learning_rate: float = Field(default=2e-3, gt=0)
    """Adam's learning rate."""
    weight_decay: float = Field(default=0, ge=0)
    """The L2 penalty."""
    schedule: Literal["linear", "constant"] = "linear"
    """`linear` warms up for a tenth of the steps and then falls to zero."""
    averaging: bool = True
    """Validate and keep the weights' moving average over about an epoch."""
    batch_size: int = Field(default=32, ge=1)
    """Texts per step, over all workers."""
    epochs: int = Field(default=12, ge=1)
    """The most epochs. The best on validation is kept."""
    min_steps: int = Field(default=200, ge=0)
    """On little data, `epochs` and `patience` are multiplied so that there are this many steps."""
    patience: int | None = Field(default=None, ge=1)
    """Stop after this many epochs without a better validation score. Under `linear`, the last are often the best."""


_WORDS = {"min_count": 2, "max_words": 100_000}
_ROBERTA = {"name": "FacebookAI/roberta-base"}

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "words": _WORDS,
        "iigat": {"depth": 1, "epochs": 8, "learning_rate": 4e-3, "max_tokens": 256, "layer_attention": "none"},
    },
    "balanced": {"words": _WORDS, "encoder": _ROBERTA},
    "best": {
        "words": _WORDS,
        "encoder": _ROBERTA,
        "iigat": {"depth": 3, "epochs": 24},
    },
    "paper": {
        "words": {"min_count": 5, "max_words": 1_000_000, "stop_words": "english"},
        "evidence": {"enabled": False},
        "iigat": {
            "tokenizer": "treebank",
            "max_tokens": 20_000,
            "encoder_vectors": False,
            "extra_words": 0,
            "whiten": False,
            "pair_min_count": 5,
            "max_pairs": 200_000,
            "depth": 6,
            "hidden": 64,
            "skip": False,
            "layer_attention": "outputs",
            "lstm_size": 32,
            "readout": "mean",
            "dropout": 0.5,
            "learning_rate": 1e-3,
            "weight_decay": 1e-4,
            "schedule": "constant",
            "averaging": False,
            "batch_size": 128,
            "epochs": 400,
            "min_steps": 0,
        },
    },
}
"""For each preset, its changes to the whole settings tree when the model is IIGAT."""
