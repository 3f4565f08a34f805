"""The pretrained encoders that `train` chooses among."""

from dataclasses import dataclass

from docsieve.config.encoder import DEFAULT_ENCODER


@dataclass(frozen=True)
class Candidate:
    name: str
    cost: float
    """The time that a token takes in int8 on a CPU, with MiniLM-L6's as 1."""
    favourite: bool = False
    """Whether it is the best bet where there are too few labels to tell."""


@dataclass(frozen=True)
class Shortlist:
    """Each from the cheapest."""

    english: tuple[Candidate, ...]
    multilingual: tuple[Candidate, ...]

    @property
    def both(self) -> list[Candidate]:
        return sorted(self.english + self.multilingual, key=lambda candidate: candidate.cost)


SMALL = Shortlist(
    english=(Candidate(DEFAULT_ENCODER, 1), Candidate("intfloat/e5-small-v2", 2, favourite=True)),
    multilingual=(
        Candidate("ibm-granite/granite-embedding-107m-multilingual", 1),
        Candidate("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 2),
    ),
)
BASE = Shortlist(
    english=(
        Candidate("intfloat/e5-base-v2", 6.5, favourite=True),
        Candidate("sentence-transformers/all-mpnet-base-v2", 6.5),
    ),
    multilingual=(Candidate("sentence-transformers/paraphrase-multilingual-mpnet-base-v2", 6.5),),
)
