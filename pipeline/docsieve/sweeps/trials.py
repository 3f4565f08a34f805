"""A trial is one point of a sweep, trained on one data set with one seed."""

from dataclasses import dataclass

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus
from docsieve.store.digests import digest


@dataclass(frozen=True)
class Trial:
    """All that a worker needs. Every file that it names is in the cache."""

    data: str
    corpus: Corpus
    settings: Settings
    tested: bool
    may_stop: bool = False

    @property
    def key(self) -> str:
        splits = ("train", "validation", "test") if self.tested else ("train", "validation")
        return digest([self.corpus.key(*splits), self.settings])

    @property
    def group(self) -> tuple[str, str]:
        """Scores compare only within a data set, and epochs only within a kind of model."""
        return self.data, self.settings.model
