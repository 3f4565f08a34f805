"""How a model answers."""

from pydantic import Field

from docsieve.config.base import Section

COLUMN_SETTINGS = "text_columns", "id_column", "label_column", "label_separator"
"""The reading settings that a model remembers."""


class Answering(Section):
    exact: bool = False
    """Every text goes through the whole model at full precision."""
    budget: float | None = Field(default=None, ge=0, le=100)
    """The points of accuracy that shortcuts may be expected to cost. By default, the model's `cascade.budget`."""
    precision: float | None = Field(default=None, gt=0, lt=1)
    """Abstain so that this share of the remaining answers is right."""
    explain: bool = False
    """Give the words that drove each answer."""
    top: int | None = Field(default=None, ge=1)
    """Also give this many of the most probable labels."""
    other: str | None = Field(default=None, min_length=1)
    """The label for a text that belongs to none of the classes."""
