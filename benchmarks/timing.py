"""Running a command, and watching its time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

DOCSIEVE = Path(sys.executable).with_name("docsieve")


@dataclass(frozen=True)
class Timed:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the resident memory of all its processes."""
    output: str
    log: str


def timed(*command, cores=None):
    """On the first `cores` of the cores that this process may use, or on all."""
    pin = cores and partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    threads = dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS"), str(cores)) if cores else {}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        started, used, peak = time.perf_counter(), _children_cpu_seconds(), 0
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=log, preexec_fn=pin, env=os.environ | threads
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - started
        output.seek(0)
        log.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
        return Timed(seconds, _children_cpu_seconds() - used, peak / 1e6, output.read(), log.read())


def _children_cpu_seconds():
    return os.times().children_user + os.times().children_system
