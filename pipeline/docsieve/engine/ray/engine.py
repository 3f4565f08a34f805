"""The `Engine` that runs on Ray."""

import logging
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import ray
from ray.util.annotations import RayDeprecationWarning
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from docsieve.config.run import RunOptions
from docsieve.engine.ray import resources
from docsieve.engine.ray.resources import NodeWatchdog, Workers, wait_for
from docsieve.engine.trials import RunTrial, Stoppable, TrialQueue
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import Report, log
from docsieve.store.location import Location
from docsieve.store.shared import SharedPlaces

if TYPE_CHECKING:
    from docsieve.config.sweep import Asha

_TRAINING_ATTEMPTS = 4


class RayEngine:
    """Ray Data, Train and Tune each take a second or more to import, and so are imported when they are needed."""

    def __init__(self, options: RunOptions, shared: Sequence[Location], read_only: bool = False) -> None:
        """Needs a connected Ray. Every node must see the `shared` places, and scratch files go in the first."""
        self._options, self._scratch_root = options, shared[0]
        self._shared = SharedPlaces.mark(shared, read_only)
        self._check_nodes()

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        if not items:
            return iter(())
        from docsieve.engine.ray import mapping

        options = self._options
        self._silence_ray()
        watchdog = NodeWatchdog(wait_for(Workers(1, cpus=1), options.wait), options.wait)
        return mapping.map_tasks(self._with_disk_check(function), items, options.max_workers, watchdog)

    def map_with[Item, Result](
        self, setup: Callable[[], Callable[[Item], Result]], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        if not items:
            return iter(())
        from docsieve.engine.ray import mapping

        self._silence_ray()
        workers = self._model_workers(len(items))
        most = resources.most_workers(self._options, workers, len(items))
        return mapping.map_actors(
            self._with_disk_check(setup), items, workers, most, NodeWatchdog(workers, self._options.wait)
        )

    def train(self, loop: Callable[[Report], None], report: Report) -> None:
        """After a failure the workers are sized again for the nodes that are left, and go on from the checkpoint."""
        from docsieve.engine.ray import training

        self._silence_ray()
        for _ in range(_TRAINING_ATTEMPTS):
            self._wait_for_a_node()
            workers = wait_for(resources.training_workers(self._options), self._options.wait)
            with self._scratch() as scratch:
                if not (failure := training.train(self._with_disk_check(loop), workers, scratch, report)):
                    return
            log.warning("A training worker failed: %s", failure)
        raise TemporaryError(
            f"Training failed {_TRAINING_ATTEMPTS} times ({failure}). Run it again to go on from the last checkpoint, "
            "with --verbose for Ray's logs."
        )

    def tune[Trial: Stoppable](
        self, search: TrialQueue[Trial], run: RunTrial[Trial], asha: Asha, trials: int, report: Report
    ) -> None:
        """Run all of the search's trials, of which there are about `trials`."""
        from docsieve.engine.ray.tuning import run_trials

        self._silence_ray()
        workers = self._model_workers(trials)
        most = resources.most_workers(self._options, workers, trials)
        watchdog = NodeWatchdog(workers, self._options.wait)
        with self._scratch() as scratch:
            run_trials(search, self._with_disk_check(run), asha, workers, most, watchdog, scratch, report)

    def training_memory(self) -> float:
        """The bytes that Ray lets workers use on the largest node that could train."""
        self._wait_for_a_node()
        return max((node.get("memory", 0) for node in resources.smallest_worker(self._options).nodes()), default=0)

    def _model_workers(self, items: int) -> Workers:
        self._wait_for_a_node()
        workers = resources.model_workers(self._options, items)
        return replace(workers, cpus=wait_for(replace(workers, count=1), self._options.wait).cpus)

    def _wait_for_a_node(self) -> None:
        """Workers are sized by the nodes, of which an idle cluster may have none."""
        wait_for(resources.smallest_worker(self._options), self._options.wait)

    def _with_disk_check(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Make `function` check first that its node sees the shared places, as it may have joined since the start."""
        return partial(_after_checking, self._shared, function)

    def _check_nodes(self) -> None:
        here, ask = ray.get_runtime_context().get_node_id(), ray.remote(num_cpus=0)(_visibility_error)
        others = [name for name, node in resources.live_nodes().items() if name != here and node.get("CPU")]
        asked = [
            ask.options(scheduling_strategy=NodeAffinitySchedulingStrategy(name, soft=True)).remote(self._shared)
            for name in (others if self._shared.markers else ())
        ]
        for error in filter(None, ray.get(asked)):
            raise error

    @contextmanager
    def _scratch(self) -> Iterator[Location]:
        folder = self._scratch_root / f".run-{uuid.uuid4().hex}"
        try:
            yield folder
        finally:
            folder.remove()

    def _silence_ray(self) -> None:
        """Call it after importing a Ray library, which sets its own log level as it is imported."""
        if not self._options.verbose:
            warnings.filterwarnings("ignore", module=r"ray\.")
            warnings.filterwarnings("ignore", category=RayDeprecationWarning)
            for name in ("ray.data", "ray.train", "ray.tune"):
                logging.getLogger(name).setLevel(logging.CRITICAL)


def _after_checking(shared: SharedPlaces, function: Callable[..., Any], *arguments: Any) -> Any:
    shared.check()
    return function(*arguments)


def _visibility_error(shared: SharedPlaces) -> DocsieveError | None:
    try:
        shared.check()
    except DocsieveError as error:
        return error
    return None
