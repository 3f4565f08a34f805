"""The engine that a command's options ask for. Ray starts when it is first given work, and so often not at all."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from docsieve.config.run import RunOptions
from docsieve.engine.local import Engine, LocalEngine
from docsieve.engine.ray.session import has_cluster, ray_session
from docsieve.progress import Report
from docsieve.store.location import Location

if TYPE_CHECKING:
    from docsieve.engine.ray.engine import RayEngine

RAY_ABOVE_BYTES = 2 << 20
"""Less text than this is classified before more workers could repay the time that Ray takes to start."""
RAY_ABOVE_CORES = 4
"""One process keeps this many busy with its threads, so a Ray of our own would only add to the work."""


def for_size(options: RunOptions, text_bytes: float) -> RunOptions:
    """Settle `auto` for classifying that much text."""
    if options.engine != "auto":
        return options
    return for_machine(options) if text_bytes > RAY_ABOVE_BYTES else options.model_copy(update={"engine": "local"})


def for_machine(options: RunOptions) -> RunOptions:
    """Settle `auto` for work of any size."""
    if options.engine != "auto":
        return options
    wanted = options.max_workers or options.train_workers or options.gpus or has_cluster() or _needs_workers()
    return options.model_copy(update={"engine": "ray" if wanted else "local"})


def _needs_workers() -> bool:
    """Whether this process's threads would leave some of the machine idle."""
    import joblib  # It knows a container's share of the cores.
    import pyarrow

    return joblib.cpu_count() > min(RAY_ABOVE_CORES, pyarrow.cpu_count()) or bool(shutil.which("nvidia-smi"))


@contextmanager
def open_engine(options: RunOptions, *, shared: Sequence[Location], read_only: bool = False) -> Iterator[Engine]:
    """Every node must be able to see the `shared` places. The first gets scratch files, unless `read_only`."""
    with ExitStack() as stack:
        yield LocalEngine() if options.engine == "local" else RayOnDemand(options, shared, stack, read_only)


class RayOnDemand:
    def __init__(
        self, options: RunOptions, shared: Sequence[Location], stack: ExitStack, read_only: bool = False
    ) -> None:
        self._options, self._shared, self._stack, self._read_only = options, shared, stack, read_only

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        return self.started.map(function, items)

    def map_with[Item, Result](
        self, setup: Callable[[], Callable[[Item], Result]], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        return self.started.map_with(setup, items)

    def train(self, loop: Callable[[Report], None], report: Report) -> None:
        self.started.train(loop, report)

    @cached_property
    def started(self) -> RayEngine:
        self._stack.enter_context(ray_session(self._options.verbose))
        from docsieve.engine.ray.engine import RayEngine

        return RayEngine(self._options, self._shared, self._read_only)
