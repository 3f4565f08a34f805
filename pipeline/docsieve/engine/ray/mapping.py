"""Work items through Ray Data: tasks for plain functions, and an actor pool for those that hold a model."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray.data
from ray import cloudpickle
from ray.data._internal.execution.execution_callback import ExecutionCallback

from docsieve.engine.ray.resources import NodeWatchdog, Workers, off_gpu_nodes
from docsieve.engine.ray.worker import limit_hardware
from docsieve.errors import DocsieveError, TemporaryError

_RESTARTS = 5  # Ray's default has no limit, so an item that kills its worker would be retried for ever.
_LOST = (
    ray.exceptions.RayActorError,
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.ObjectLostError,
)


def map_tasks(
    function: Callable[[Any], Any], items: Sequence[Any], most: int | None, watchdog: NodeWatchdog
) -> Iterator[tuple[int, Any]]:
    def call(batch: pa.Table) -> pa.Table:
        limit_hardware(threads=1, gpus=0)
        return _apply(function, batch)

    pool = ray.data.TaskPoolStrategy(size=most)
    return _run(call, items, watchdog, compute=pool, num_cpus=1, max_retries=_RESTARTS, **off_gpu_nodes())


def map_actors(
    setup: Callable[[], Any], items: Sequence[Any], workers: Workers, most: int, watchdog: NodeWatchdog
) -> Iterator[tuple[int, Any]]:
    """The pool starts with `workers`, and grows to `most` if nodes join."""
    pool = ray.data.ActorPoolStrategy(
        min_size=1, initial_size=workers.count, max_size=most, max_tasks_in_flight_per_actor=1
    )
    return _run(
        _Actor,
        items,
        watchdog,
        fn_constructor_args=(setup, workers),
        compute=pool,
        num_cpus=workers.cpus,
        num_gpus=workers.gpus,
        memory=workers.memory or None,
        max_restarts=_RESTARTS,
        max_task_retries=_RESTARTS,
    )


class _Actor:
    def __init__(self, setup: Callable[[], Any], workers: Workers) -> None:
        limit_hardware(workers.threads, workers.gpus)
        self._setup = setup
        self._function: Callable[[Any], Any] | None = None

    def __call__(self, batch: pa.Table) -> pa.Table:
        return _apply(self._call, batch)

    def _call(self, item: Any) -> Any:
        self._function = self._function or self._setup()  # Not in __init__, whose errors Ray reports as a crash.
        return self._function(item)


def _apply(function: Callable[[Any], Any], batch: pa.Table) -> pa.Table:
    """Errors that a user can act on travel as results, and so reach the driver without Ray's wrapping."""
    outcomes = []
    for item in batch["payload"].to_pylist():
        try:
            outcomes.append(pickle.dumps((function(pickle.loads(item)), None)))
        except (DocsieveError, OSError) as error:
            outcomes.append(pickle.dumps((None, error)))
    return pa.table({"position": batch["position"], "payload": pa.array(outcomes, pa.large_binary())})


def _run(function: Any, items: Sequence[Any], watchdog: NodeWatchdog, **options: Any) -> Iterator[tuple[int, Any]]:
    # One block for each item, or several would go to one worker. `from_arrow` would run a task to measure each.
    blocks = [pa.table({"position": [n], "payload": [cloudpickle.dumps(item)]}) for n, item in enumerate(items)]
    with ray.data.DataContext.current(_context(watchdog)):
        dataset = ray.data.from_blocks(blocks).map_batches(function, batch_size=1, batch_format="pyarrow", **options)
    try:
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for row in batch.to_pylist():
                result, error = pickle.loads(row["payload"])
                if error:
                    raise error
                yield row["position"], result
    except _LOST as error:
        raise TemporaryError(
            "Workers kept dying, from lost nodes or lack of memory. Finished work is kept. "
            "Run again, with a lower --max-workers if memory is short, or with --verbose for Ray's logs."
        ) from error


def _context(watchdog: NodeWatchdog) -> ray.data.DataContext:
    """A copy, so that a caller's own datasets keep their settings."""

    class CheckNodes(ExecutionCallback):
        def on_execution_step(self, executor: Any) -> None:
            watchdog.check()  # Its error ends the execution, and is raised where the results are read.

    context = ray.data.DataContext.get_current().copy()
    context.custom_execution_callback_classes = [CheckNodes]
    context.execution_no_progress_timeout_s = -1  # A large encoder on a CPU may spend an hour on one shard.
    # An actor holds one item at a time, so by default a pool would never count as busy enough to grow.
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1.0
    verbose = logging.getLogger("ray.data").isEnabledFor(logging.INFO)
    context.enable_progress_bars = context.print_on_execution_start = verbose
    return context
