"""The `Engine` protocol, which has three ways to hand out work, and the engine that does it all in this process.

`RayEngine`, in `engine/ray/`, is the other. Functions, items and results must pickle and stay small: bulk data
goes through a `Location`. A function may run more than once for an item, so it must be safe to repeat.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from docsieve.progress import Report


class Engine(Protocol):
    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        """Call `function` on CPU workers. Yields each item's position and result as it finishes, in any order."""

    def map_with[Item, Result](
        self, setup: Callable[[], Callable[[Item], Result]], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        """Like `map`, for work that needs a model. Each worker calls `setup` once, and has a GPU if there are any."""

    def train(self, loop: Callable[[Report], None], report: Report) -> None:
        """Run `loop` on every training worker, inside a torch process group when there are several."""


class LocalEngine:
    """Works in this process, without Ray."""

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        return ((position, function(item)) for position, item in enumerate(items))

    def map_with[Item, Result](
        self, setup: Callable[[], Callable[[Item], Result]], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        return self.map(setup(), items) if items else iter(())

    def train(self, loop: Callable[[Report], None], report: Report) -> None:
        loop(report)


def gather[Result](results: Iterator[tuple[int, Result]], total: int, report: Report) -> list[Result]:
    """Wait for a `map` or `map_with` over `total` items, and put its results in the items' order."""
    finished: dict[int, Result] = {}
    report(0, total)
    for position, result in results:
        finished[position] = result
        report(len(finished), total)
    return [finished[position] for position in range(total)]
