"""What the stages of one training run share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus
from docsieve.engine.local import Engine, gather
from docsieve.progress import Report, progress
from docsieve.store.cache import Cache


@dataclass(frozen=True)
class Run:
    engine: Engine
    cache: Cache
    settings: Settings
    corpus: Corpus

    def map[Item, Result](self, title: str, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        with progress(title) as report:
            return gather(self.engine.map(function, items), len(items), report)

    def map_with[Item, Result](
        self, title: str, setup: Callable[[], Callable[[Item], Result]], items: Sequence[Item]
    ) -> list[Result]:
        with progress(title) as report:
            return gather(self.engine.map_with(setup, items), len(items), report)

    def train(self, title: str, loop: Callable[[Report], None]) -> None:
        with progress(title) as report:
            self.engine.train(loop, report)
