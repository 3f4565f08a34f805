"""The encoder and its fine-tuning."""

from typing import Literal

from pydantic import Field

from docsieve.config.base import Section

AUTO = "auto"
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""What `auto` stands for where there is no corpus to choose by."""


class EncoderSettings(Section):
    """The BERT-like model that turns texts and words into vectors."""

    name: str = Field(default=AUTO, min_length=1)
    """A Hugging Face model name, or a folder. `auto` chooses one with a linear probe on the training texts."""
    multilingual: bool = False
    """Have `auto` choose a multilingual encoder even for English texts, to classify other languages later."""
    max_tokens: int = Field(default=256, ge=4)
    """It reads this many tokens of a text, or its own limit if that is lower. Unless set, a probe may double it."""
    passages: int = Field(default=1, ge=1, le=16)
    """Those tokens are this many evenly spaced passages: 1 is the start, 2 both ends. Unless set, a probe chooses."""
    pooling: Literal["mean", "cls"] = "mean"
    """A text's vector is the mean of its tokens' outputs, or the first token's. Unless set, as its makers say."""
    seed: int | None = Field(default=None, ge=0, lt=2**32)
    """Seeds fine-tuning, so that runs with different `seed`s can share one encoder. By default, `seed`."""


class FineTuneSettings(Section):
    """Fine-tuning the encoder on the training labels."""

    enabled: bool = True
    """When false, the encoder stays frozen."""
    epochs: int | None = Field(default=None, ge=1)
    """By default, enough to see about 12,000 texts, and from 2 to 8."""
    learning_rate: float | None = Field(default=None, gt=0)
    """By default 0.3 / (width x layers) x sqrt(batch size / 16): 1.8e-4 for MiniLM-L6, and 4.6e-5 at base size."""
    batch_size: int = Field(default=32, ge=1)
    """Texts per step, over all workers."""
    window: int | None = Field(default=128, ge=16)
    """A step reads an excerpt of each text: a quarter, a half or all of this many tokens. null reads it whole."""
    exit_weight: float = Field(default=0.5, ge=0)
    """The weight of the earlier layers' loss, which lets `classify` stop at them. 0 trains the last layer's alone."""
    quick_heads: bool = True
    """Start the linear heads from a probe on the frozen encoder, and train them at a rate of at least 1e-3."""
    patience: int | None = Field(default=3, ge=1)
    """Stop after this many epochs without a better validation score. The best epoch is kept."""
    schedule: Literal["linear", "constant"] = "linear"
    """`linear` warms up for a tenth of the steps and then falls to zero."""
    embeddings: bool = False
    """Also train the token embedding table, which is half of a small encoder's weights."""
    attention_dropout: bool = False
    """Keep the encoder's dropout on attention weights, which rules out fused attention on a CPU."""
    precision: Literal["auto", "fp32"] = "auto"
    """`auto` trains in bf16 where the hardware has it, and encodes a large training split in int8 or fp16."""

    def epochs_for(self, texts: int) -> int:
        return self.epochs or min(max(round(12_000 / texts), 2), 8)
