"""The CPU time of a training run, stage by stage, as it would be from an empty cache."""

import time
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

from docsieve.store.cache import Cache

_FILE = "cpu-seconds.json"


@contextmanager
def stage_times():
    """Yields seconds by stage, with `other` for the rest, which is complete when the block ends.

    A stage's time is kept in its folder in the cache, so a run that finds it there counts it too. One that was built
    outside this block has no time, and is listed with 0.
    """
    seconds, counted, spent, stage = Counter(), set(), 0.0, Cache.stage

    def clock():
        """Stands still while an inner stage is built."""
        return time.process_time() - spent

    def timed_stage(cache, name, version, inputs, build):
        def timed_build(folder):
            nonlocal spent
            started = clock()
            build(folder)
            took = clock() - started
            spent += took
            (folder / _FILE).write_json(took)

        folder = stage(cache, name, version, inputs, timed_build)
        if folder not in counted:
            counted.add(folder)
            seconds[name] += (folder / _FILE).read_json() if (folder / _FILE).exists() else 0
        return folder

    started = clock()
    with patch.object(Cache, "stage", timed_stage):
        yield seconds
    seconds["other"] = clock() - started
