"""How many workers a stage gets, and of what size."""

from collections.abc import Sequence
from dataclasses import dataclass

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from docsieve.config.run import RunOptions
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import log
from docsieve.store.location import Location

_MEMORY_PER_MODEL = 1.5e9


@dataclass(frozen=True)
class Workers:
    count: int
    cpus: float
    gpus: int = 0

    @property
    def threads(self) -> int:
        return max(int(self.cpus), 1)

    @property
    def each(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}


def model_workers(options: RunOptions, items: int) -> Workers:
    """One for each GPU. Without GPUs, one for each core, or fewer and wider ones when memory or work is short."""
    if gpus := _total("GPU", options):
        return Workers(min(gpus, items), 1, 1)
    cores = max(_total("CPU", options), 1)
    count = max(min(cores, items, int(ray.cluster_resources().get("memory", 0) / _MEMORY_PER_MODEL)), 1)
    return Workers(count, min(cores // count, min(_node_cores())))


def training_workers(options: RunOptions) -> Workers:
    """One for each GPU. Without GPUs, one that has a node's cores: threads share gradients for free."""
    if gpus := _total("GPU", options):
        return Workers(min(options.train_workers or gpus, options.max_workers or gpus), 1, 1)
    count = min(options.train_workers or 1, options.max_workers or options.train_workers or 1)
    cores = max(_total("CPU", options), 1)
    fitting = (n for n in range(cores // count, 0, -1) if sum(node // n for node in _node_cores()) >= count)
    return Workers(count, next(fitting, 1))


def wait_for(workers: Workers, seconds: float) -> None:
    """Return once the cluster has room. Asking also wakes an autoscaler."""
    group = placement_group([workers.each] * workers.count)
    wanted = f"{workers.count} x {workers.each}"
    try:
        if group.wait(min(seconds, 5)):
            return
        log.info("Waiting up to %.0f s for the cluster to provide %s", seconds, wanted)
        if not group.wait(max(seconds - 5, 0.1)):
            free = {name: ray.available_resources().get(name, 0) for name in workers.each}
            raise TemporaryError(
                f"The cluster did not provide {wanted} in {seconds:.0f} s; it has {free} free. "
                "Free or add nodes, ask for less with --max-workers, or wait longer with --wait."
            )
    finally:
        remove_placement_group(group)


def check_shared(places: Sequence[Location]) -> None:
    """Refuse local paths that another node cannot see."""
    local = [place for place in places if place.is_local]
    here = ray.get_runtime_context().get_node_id()
    others = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    missing = ray.remote(num_cpus=0)(lambda: [place for place in local if not place.exists()])
    asked = [
        missing.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)).remote()
        for node in (others if local else ())
    ]
    for node, unseen in zip(others, ray.get(asked), strict=False):
        if unseen:
            raise DocsieveError(
                f"The node {node['NodeManagerAddress']} cannot see {unseen[0]}. On a cluster, the data, the model, the "
                "output and --cache-dir must be on a shared disk or an object store (s3://, gs://)."
            )


def _total(resource: str, options: RunOptions) -> int:
    total = int(ray.cluster_resources().get(resource, 0))
    return min(total, options.max_workers or total)


def _node_cores() -> list[int]:
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    return [count for count in cores if count] or [1]
