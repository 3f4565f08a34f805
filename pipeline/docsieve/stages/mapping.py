"""Work items through Ray Data: tasks for plain functions, and an actor pool for those that hold a model."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray.data
from ray import cloudpickle

from docsieve.errors import DocsieveError, TemporaryError
from docsieve.stages.resources import Workers

_RESTARTS = 5  # Ray's default has no limit, so an item that kills its worker would be retried for ever.


def map_tasks(function: Callable[[Any], Any], items: Sequence[Any], most: int | None) -> Iterator[tuple[int, Any]]:
    def call(batch: pa.Table) -> pa.Table:
        use_threads(1)
        return _apply(function, batch)

    pool = ray.data.TaskPoolStrategy(size=most)
    return _run(call, items, compute=pool, num_cpus=1, ray_remote_args_fn=lambda: {"max_retries": _RESTARTS})


def map_actors(setup: Callable[[], Any], items: Sequence[Any], workers: Workers) -> Iterator[tuple[int, Any]]:
    pool = ray.data.ActorPoolStrategy(
        min_size=1, initial_size=workers.count, max_size=workers.count, max_tasks_in_flight_per_actor=1
    )
    return _run(
        _Actor,
        items,
        fn_constructor_args=(setup, workers.threads),
        compute=pool,
        num_cpus=workers.cpus,
        num_gpus=workers.gpus,
        ray_remote_args_fn=lambda: {"max_restarts": _RESTARTS, "max_task_retries": _RESTARTS},
    )


def use_threads(count: int) -> None:
    """Ray's own setting follows the job's environment, and does not reach the tokenizer or Arrow."""
    os.environ.update(OMP_NUM_THREADS=str(count), RAYON_NUM_THREADS=str(count))
    pa.set_cpu_count(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


class _Actor:
    def __init__(self, setup: Callable[[], Any], threads: int) -> None:
        use_threads(threads)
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


def _run(function: Any, items: Sequence[Any], **options: Any) -> Iterator[tuple[int, Any]]:
    # One block for each item, or several would go to one worker.
    blocks = [pa.table({"position": [n], "payload": [cloudpickle.dumps(item)]}) for n, item in enumerate(items)]
    dataset = ray.data.from_arrow(blocks).map_batches(function, batch_size=1, batch_format="pyarrow", **options)
    try:
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for row in batch.to_pylist():
                result, error = pickle.loads(row["payload"])
                if error:
                    raise error
                yield row["position"], result
    except (ray.exceptions.RayActorError, ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        raise TemporaryError(
            "Workers kept dying, most likely for lack of memory. Finished work is kept. "
            "Run again with a lower --max-workers, or with --verbose for Ray's logs."
        ) from error
