"""Where and on how much hardware a command runs. Nothing here changes what it computes."""

import os
from typing import Literal

from pydantic import Field

from docsieve.config.base import Section


class RunOptions(Section):
    cache_dir: str | None = None
    """The stage cache. By default `$DOCSIEVE_CACHE`, or else `~/.cache/docsieve`."""
    engine: Literal["auto", "ray", "local"] = "auto"
    """`local` does everything in this process. `auto` uses Ray, except on a few cores, or to classify little."""
    max_workers: int | None = Field(default=None, ge=1)
    """The most workers that any stage uses at once."""
    train_workers: int | None = Field(default=None, ge=1)
    """Ray Train workers. By default one for each GPU, or else one."""
    gpus: int | None = Field(
        default_factory=lambda: os.environ.get("DOCSIEVE_GPUS") or None, ge=0, validate_default=True
    )
    """How many GPUs an autoscaler can provide, as Ray shows only running ones. By default `$DOCSIEVE_GPUS`."""
    wait: float = Field(default=300, gt=0)
    """Seconds to wait for the cluster to provide workers."""
    verbose: bool = False
    """Show Ray's own logs."""
