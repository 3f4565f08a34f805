"""The `Engine` that runs on Ray."""

import logging
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import ray.data

from docsieve.config.run import RunOptions
from docsieve.engine import Item, Result
from docsieve.progress import Report
from docsieve.stages import mapping
from docsieve.stages.resources import Workers, model_workers, training_workers, wait_for
from docsieve.store.location import Location


class RayEngine:
    def __init__(self, options: RunOptions, scratch: Location) -> None:
        """Needs a connected Ray. `scratch` is a folder that every node can reach."""
        self._options, self._scratch = options, scratch
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = options.verbose
        if not options.verbose:
            warnings.filterwarnings("ignore", module=r"ray\.")
            for name in ("ray.data", "ray.train"):
                logging.getLogger(name).setLevel(logging.CRITICAL)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[int, Result]]:
        if not items:
            return iter(())
        wait_for(Workers(1, cpus=1), self._options.wait)
        return mapping.map_tasks(function, items, self._options.max_workers)

    def map_with(
        self, setup: Callable[[], Callable[[Item], Result]], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        if not items:
            return iter(())
        workers = model_workers(self._options, len(items))
        wait_for(replace(workers, count=1), self._options.wait)
        return mapping.map_actors(setup, items, workers)

    def train(self, loop: Callable[[Report], None], report: Report) -> None:
        from docsieve.stages import training  # Importing Ray Train takes a second that `classify` can save.

        if not self._options.verbose:
            logging.getLogger("ray.train").setLevel(logging.CRITICAL)
        workers, scratch = training_workers(self._options), self._scratch / f".train-{uuid.uuid4().hex}"
        wait_for(workers, self._options.wait)
        try:
            training.train(loop, workers, scratch, report)
        finally:
            scratch.remove()
