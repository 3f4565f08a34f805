"""The options of a classification run."""

from typing import Any, Literal

from pydantic import Field

from docsieve.config.answering import Answering
from docsieve.config.base import Section

OnChange = Literal["refuse", "reclassify", "only-new"]


class ClassifyOptions(Section):
    answering: Answering = Answering()
    reading: dict[str, Any] = Field(default_factory=dict)
    """The `ReadSettings` that the user gave. The columns default to the model's."""
    keep: tuple[str, ...] = ()
    """Input columns to carry into the predictions."""
    keep_all: bool = False
    """Carry every input column into the predictions, in its own type."""
    exclude: tuple[str, ...] = ()
    """Globs of input files to leave out."""
    allow_empty: bool = False
    """An input that matches no file is no error."""
    prune: bool = False
    """Retire the results of every input that is gone."""
    on_change: OnChange = "refuse"
    """What to do about results that another model, or other options, produced."""
    max_rejected: float = Field(default=0.1, ge=0, le=1)
    """The share of new rows that may be rejected before the run counts as failed."""
    fail_on_drift: bool = False
    """A drift alert fails the run."""
