"""How an encoder is to be used, kept in its own folder so that training and every runtime give it the same input."""

from dataclasses import asdict, dataclass
from typing import Literal

from docsieve.store.location import Location

USAGE_FILE = "usage.json"


@dataclass(frozen=True)
class Usage:
    """The defaults describe an encoder whose folder has no such file."""

    name: str | None = None
    """Of the pretrained model on Hugging Face."""
    revision: str | None = None
    """Its commit there."""
    prompt: str = ""
    """Goes before each text."""
    pooling: Literal["mean", "cls"] = "mean"
    """What its makers trained it with. `encoder.pooling` may override it."""
    max_tokens: int | None = None
    """The length that its makers recommend. `encoder.max_tokens` may override it."""
    passages: int = 1
    """A text that is too long is read as this many evenly spaced passages: 1 is its start, and 2 its two ends."""
    mean_exits: bool = False
    """Whether the layers before the last are always pooled by their mean. Their first token knows little of a text."""

    @classmethod
    def read(cls, encoder: Location) -> Usage:
        file = encoder / USAGE_FILE
        return cls(**file.read_json()) if file.exists() else cls()

    def write(self, encoder: Location) -> None:
        (encoder / USAGE_FILE).write_json(asdict(self))
