"""Cutting validation and test rows from a training file, and sampling the unlabelled texts."""

from pydantic import Field

from docsieve.config.base import Section


class SplitSettings(Section):
    """How a split that the data lacks is cut from the training rows."""

    validation: float = Field(default=0.1, gt=0, le=0.4)
    """The share that becomes the validation split."""
    test: float | None = Field(default=None, ge=0, le=0.4)
    """The share that becomes the test split. By default 0.1, or none of a file with under 1,000 labelled rows."""
    unlabelled: int = Field(default=20_000, ge=0)
    """The most unlabelled texts to learn from. More are sampled down to this."""
