"""PaSIG's settings."""

from typing import Literal

from pydantic import Field

from docsieve.config.base import Section


class GraphSettings(Section):
    """PaSIG's graph."""

    enabled: bool = True
    """When false, there are no edges and no n-grams: each text is classified from its own vector."""
    degree: Literal["in", "out"] = "out"
    """Which degree normalises the edges."""


class WordEdgeSettings(Section):
    """Edges between words that occur near each other, weighted by PMI (PaSIG's Appendix F)."""

    enabled: bool = False
    """Add them to PaSIG's graph."""
    window: int = Field(default=20, ge=2, le=200)
    """The length of the sliding window, in words of the vocabulary."""
    neighbours: int | None = Field(default=200, ge=1)
    """A word receives from at most this many words, those with the highest PMI. null keeps every positive PMI."""


class TextEdgeSettings(Section):
    """Edges into each text from its most similar training texts (PaSIG's Appendix G)."""

    enabled: bool = False
    """Add them to PaSIG's graph. Each text then goes through a second encoder."""
    encoder: str | None = Field(default=None, min_length=1)
    """The sentence encoder that is fine-tuned to measure similarity. By default, `encoder.name`."""
    neighbours: int = Field(default=10, ge=1, le=1000)
    """A text receives from this many training texts."""
    clusters: int | None = Field(default=None, ge=1)
    """The number of K-means clusters that pairs are drawn from. By default, the number of classes."""
    pairs: int = Field(default=4000, ge=2)
    """The most pairs of texts to fine-tune on. Half of them share a label."""
    epochs: int = Field(default=2, ge=1)
    """Passes over the pairs. The best on validation is kept."""
    learning_rate: float | None = Field(default=None, gt=0)
    """By default it follows the encoder's size, as `finetune.learning_rate` does."""
    batch_size: int = Field(default=8, ge=1)
    """Pairs per step, over all workers."""


class GnnSettings(Section):
    """PaSIG's network and its training."""

    layer: Literal["gfus", "gcn", "gin", "sage"] = "gfus"
    """The kind of layer."""
    depth: int = Field(default=2, ge=1, le=16)
    """The number of layers."""
    hidden: int = Field(default=256, ge=1)
    """The width between layers."""
    dropout: float = Field(default=0.5, ge=0, lt=1)
    """Dropout between layers."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """Adam's learning rate."""
    epochs: int = Field(default=200, ge=1)
    """The most epochs."""
    patience: int | None = Field(default=30, ge=1)
    """Stop after this many steps (whole epochs, and at least two) without a better validation score."""
    k1: int = Field(default=5, ge=1)
    """PaSIG-S: neighbours sampled for a text."""
    k2: int = Field(default=5, ge=1)
    """PaSIG-S: neighbours sampled for a word."""
    batch_size: int = Field(default=512, ge=1)
    """PaSIG-S: texts per step, over all workers."""
