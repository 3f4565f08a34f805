"""A worker's thread counts."""

import os
import sys

import pyarrow as pa


def use_threads(count: int) -> None:
    """Ray's own setting follows the job's environment, and does not reach the tokenizer or Arrow."""
    os.environ.update(OMP_NUM_THREADS=str(count), RAYON_NUM_THREADS=str(count))
    pa.set_cpu_count(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
