"""Cutting validation and test rows from a training file."""

from pydantic import Field

from docsieve.config.base import Section


class SplitSettings(Section):
    """How a split that the data lacks is cut from the training rows."""

    validation: float = Field(default=0.1, gt=0, le=0.4)
    """The share that becomes the validation split."""
    test: float = Field(default=0.1, ge=0, le=0.4)
    """The share that becomes the test split."""
