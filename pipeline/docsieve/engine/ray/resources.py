"""How many workers a stage gets, of what size and on which nodes, and how long it waits for them."""

import re
import time
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group

from docsieve.config.run import RunOptions
from docsieve.errors import TemporaryError
from docsieve.progress import log

_MEMORY_PER_MODEL = 1.5e9
_PLACEMENT_SECONDS = 5  # A cluster that has room places a group of workers within this time.
# Ray counts Apple's and Intel's GPUs too, and docsieve computes only through CUDA.
_NOT_CUDA = re.compile(r"accelerator_type:(M\d(-(Pro|Max|Ultra))?|Intel-.*)")


@dataclass(frozen=True)
class Workers:
    """A number of identical workers, and the resources of each."""

    count: int
    cpus: float
    gpus: int = 0
    memory: float = 0

    @property
    def threads(self) -> int:
        return max(int(self.cpus), 1)

    @property
    def each(self) -> dict[str, float]:
        needs = {"CPU": self.cpus, "GPU": self.gpus, "memory": self.memory}
        return {name: amount for name, amount in needs.items() if amount}

    def nodes(self) -> list[dict[str, float]]:
        """The resources of each live node that is large enough for one of these workers."""
        return [node for node in live_nodes().values() if all(node.get(k, 0) >= v for k, v in self.each.items())]


def live_nodes() -> dict[str, dict[str, float]]:
    """Each live node's resources, without any GPU that docsieve cannot use."""
    nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    return {name: node | {"GPU": 0} if any(map(_NOT_CUDA.fullmatch, node)) else node for name, node in nodes.items()}


def smallest_worker(options: RunOptions) -> Workers:
    """The smallest worker that can run a model."""
    return Workers(1, 1, min(_gpus(options), 1))


def model_workers(options: RunOptions, items: int) -> Workers:
    """One for each GPU. Without GPUs, one for each core, or fewer with more cores if memory or work is short."""
    if gpus := _gpus(options):
        return Workers(min(gpus, items), 1, 1)
    cores, nodes = _cores(options), Workers(1, 1).nodes()
    memory = int(min(_MEMORY_PER_MODEL, max((node.get("memory", 0) for node in nodes), default=0)))
    room = sum(min(node["CPU"], node.get("memory", 0) // memory) for node in nodes) if memory else cores
    count = int(min(cores, items, room))
    return Workers(count, _cores_each(count, cores), memory=memory)


def most_workers(options: RunOptions, workers: Workers, items: int) -> int:
    """How far a pool of these workers may grow as nodes join."""
    return min(items, options.max_workers // workers.threads) if options.max_workers else items


def training_workers(options: RunOptions) -> Workers:
    """One for each GPU. Without GPUs, one that has a node's cores: threads share gradients for free."""
    gpus = _gpus(options)
    count = options.train_workers or gpus or 1
    count = min(count, options.max_workers or count)
    return Workers(count, 1, 1) if gpus else Workers(count, _cores_each(count, _cores(options)))


def off_gpu_nodes() -> dict[str, Any]:
    """Ray's options for a task that leaves GPU nodes' cores to the models, unless no other node has room."""
    with_gpus = ",".join(name for name, node in live_nodes().items() if node.get("GPU"))
    if not with_gpus:
        return {}
    return {"label_selector": {"ray.io/node-id": f"!in({with_gpus})"}, "fallback_strategy": [{"label_selector": {}}]}


def wait_for(workers: Workers, seconds: float) -> Workers:
    """These workers, once the cluster has room for them. Asking also wakes an autoscaler.

    To fit beside other jobs, each worker gets fewer cores at once. After `seconds`, there are also fewer workers.
    """
    while workers.cpus > 1:
        if _has_room(workers, _PLACEMENT_SECONDS):
            return workers
        free_each = ray.available_resources().get("CPU", 0) // workers.count
        workers = replace(workers, cpus=max(free_each if free_each < workers.cpus else workers.cpus // 2, 1))
    if _has_room(workers, seconds):
        return workers
    free = ray.available_resources()
    most = int(min(workers.count, *(free.get(name, 0) // amount for name, amount in workers.each.items())))
    for count in range(most, 0, -1):
        if _has_room(replace(workers, count=count), _PLACEMENT_SECONDS):
            log.warning(
                "The cluster did not provide %s. Going on with %d x %s", _describe(workers), count, workers.each
            )
            return replace(workers, count=count)
    raise TemporaryError(
        f"The cluster did not provide {_describe(workers)} in {seconds:.0f} s. Finished work is kept. "
        "Free or add nodes, or wait longer with --wait."
    )


class NodeWatchdog:
    """Ray waits for ever when a stage's last node goes. This gives an autoscaler some seconds to replace it."""

    def __init__(self, workers: Workers, seconds: float) -> None:
        self._workers, self._seconds = replace(workers, count=1), seconds
        self._seen = self._looked = time.monotonic()

    def check(self) -> None:
        if (now := time.monotonic()) - self._looked < 1:
            return
        self._looked = now
        if self._workers.nodes():
            self._seen = now
        elif now - self._seen > self._seconds:
            raise TemporaryError(
                f"The cluster lost its nodes, and did not provide {_describe(self._workers)} in {self._seconds:.0f} s. "
                "Finished work is kept. Run again when it has nodes, or wait longer with --wait."
            )


def _has_room(workers: Workers, seconds: float) -> bool:
    group = placement_group([workers.each] * workers.count)
    try:
        if group.wait(_PLACEMENT_SECONDS):
            return True
        if seconds <= _PLACEMENT_SECONDS:
            return False
        log.info("Waiting up to %.0f s for the cluster to provide %s", seconds, _describe(workers))
        return bool(group.wait(seconds - _PLACEMENT_SECONDS))
    finally:
        remove_placement_group(group)


def _describe(workers: Workers) -> str:
    return f"{workers.count} x {replace(workers, memory=0).each}"


def _total(resource: str) -> int:
    return int(sum(node.get(resource, 0) for node in live_nodes().values()))


def _gpus(options: RunOptions) -> int:
    total = max(_total("GPU"), options.gpus or 0)
    return min(total, options.max_workers or total)


def _cores(options: RunOptions) -> int:
    total = max(_total("CPU"), 1)
    return min(total, options.max_workers or total)


def _cores_each(count: int, cores: int) -> int:
    """The most cores that each of `count` workers can have, when none can span two nodes."""
    nodes = Workers(1, 1).nodes()
    return next((n for n in range(cores // count, 1, -1) if sum(node["CPU"] // n for node in nodes) >= count), 1)
