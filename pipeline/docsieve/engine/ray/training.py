"""One attempt at a training loop on Ray Train's workers."""

import pickle
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from docsieve.engine.ray.resources import Workers
from docsieve.engine.ray.worker import limit_hardware
from docsieve.errors import DocsieveError
from docsieve.progress import Report
from docsieve.store.location import Location

_SECONDS_BETWEEN_REPORTS = 1


def train(loop: Callable[[Report], None], workers: Workers, scratch: Location, report: Report) -> str | None:
    """Returns why a worker failed, if one did. `scratch` is a new folder that every node can reach."""

    def on_worker() -> None:
        limit_hardware(workers.threads, workers.gpus)
        _join_process_group()
        try:
            loop(_ProgressFile(scratch / "progress.json"))
        except DocsieveError as error:  # A restart would only meet it again.
            (scratch / "error").write_bytes(pickle.dumps(error))

    def follow() -> None:
        while not finished.wait(_SECONDS_BETWEEN_REPORTS):
            with suppress(OSError):
                report(*(scratch / "progress.json").read_json())

    trainer = DataParallelTrainer(
        on_worker,
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers.count, use_gpu=bool(workers.gpus), resources_per_worker=workers.each
        ),
        run_config=ray.train.RunConfig(
            name=scratch.name,
            storage_path=scratch.parent.path,
            storage_filesystem=scratch.filesystem,
            failure_config=ray.train.FailureConfig(max_failures=0, controller_failure_limit=0),
        ),
    )
    finished = threading.Event()
    threading.Thread(target=follow, daemon=True).start()
    try:
        trainer.fit()
    except ray.train.TrainingFailedError as error:
        return str(error).strip().splitlines()[-1]
    finally:
        finished.set()
    if (scratch / "error").exists():
        raise pickle.loads((scratch / "error").read_bytes())
    return None


class _ProgressFile:
    """Passes the first worker's progress to the driver, through a file that no other worker writes."""

    def __init__(self, file: Location) -> None:
        self._file = file
        self._is_writer = ray.train.get_context().get_world_rank() == 0
        self._written = 0.0

    def __call__(self, done: float, total: float) -> None:
        if self._is_writer and time.monotonic() - self._written > _SECONDS_BETWEEN_REPORTS:
            with suppress(OSError):  # A busy store costs one update of the progress bar, not the training.
                self._file.write_json([done, total])
            self._written = time.monotonic()


def _join_process_group() -> None:
    """`TorchTrainer` would listen on every interface, and choose the backend without looking at a worker's device."""
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    if size == 1:
        return
    import torch
    import torch.distributed as dist

    listener = None if rank else socket.create_server((ray.util.get_node_ip_address(), 0))
    host, port = broadcast_from_rank_zero(listener and listener.getsockname())
    store = dist.TCPStore(
        host, port, size, is_master=not rank, master_listen_fd=listener.detach() if listener else None
    )
    dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo", store=store, rank=rank, world_size=size)
