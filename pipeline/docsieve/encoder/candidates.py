"""The pretrained encoders that `train` chooses among."""

from dataclasses import dataclass

from docsieve.config.encoder import DEFAULT_ENCODER


@dataclass(frozen=True)
class Candidate:
    name: str
    cost: float
    """The time that a token takes in int8 on a CPU, with MiniLM-L6's as 1."""
    prior: float = 0
    """The points of probe accuracy that it is expected to gain on a small encoder, before any is measured."""
    larger: Candidate | None = None
    """A base-size encoder that was trained alike, and so is good at the same tasks."""


_MPNET = Candidate("sentence-transformers/all-mpnet-base-v2", 6.5, prior=3)
_E5_BASE = Candidate("intfloat/e5-base-v2", 6.5, prior=3)
_PARAPHRASE_BASE = Candidate("sentence-transformers/paraphrase-multilingual-mpnet-base-v2", 6.5, prior=3)

ENGLISH = (
    Candidate(DEFAULT_ENCODER, 1, larger=_MPNET),
    Candidate("intfloat/e5-small-v2", 2, larger=_E5_BASE),
)
MULTILINGUAL = (
    Candidate("ibm-granite/granite-embedding-107m-multilingual", 1),
    Candidate("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 2, larger=_PARAPHRASE_BASE),
)
