"""The engine that a command's options ask for. Ray starts when it is first given work, and so often not at all."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from docsieve.config.run import RunOptions
from docsieve.engine.local import Engine, LocalEngine
from docsieve.engine.ray.session import has_cluster, ray_session
from docsieve.install import RAY, has_libraries, require_full_install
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
    asked = options.max_workers or options.train_workers or options.gpus
    on_ray = has_libraries(RAY) and (asked or has_cluster() or _has_gpu() or _has_many_cores())
    return options.model_copy(update={"engine": "ray" if on_ray else "local"})


def _has_gpu() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and bool(shutil.which("nvidia-smi"))


def _has_many_cores() -> bool:
    """Whether this process may use more cores than its own threads would keep busy."""
    threads = os.environ.get("OMP_NUM_THREADS", "")
    limits = [os.process_cpu_count() or 1, *([int(threads)] if threads.isdecimal() else [])]
    if min(limits) <= RAY_ABOVE_CORES:
        return False
    import joblib  # It knows a container's share of the cores, and is slow to import.

    return bool(joblib.cpu_count() > RAY_ABOVE_CORES)


@contextmanager
def open_engine(options: RunOptions, *, shared: Sequence[Location], read_only: bool = False) -> Iterator[Engine]:
    """Every node must be able to see the `shared` places. The first gets scratch files, unless `read_only`."""
    if options.engine == "local":
        yield LocalEngine()
        return
    require_full_install("--engine ray", RAY)
    with ExitStack() as stack:
        yield RayOnDemand(options, shared, stack, read_only)


class RayOnDemand:
    """A `RayEngine` that starts Ray, or connects to it, when it is first given work."""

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
