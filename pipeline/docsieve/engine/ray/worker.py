"""Keeping a worker process to the hardware that it asked Ray for."""

import os
import sys

import pyarrow as pa


def limit_hardware(threads: int, gpus: int) -> None:
    """Call it before any work. Ray's own thread setting follows the job's, and reaches neither tokenizers nor Arrow."""
    if not gpus:  # Ray shows such a worker all of its node's GPUs, and each would take the first.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ.update(OMP_NUM_THREADS=str(threads), RAYON_NUM_THREADS=str(threads))
    pa.set_cpu_count(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
