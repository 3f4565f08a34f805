"""Progress with time remaining, on standard error: a bar on a terminal, and a line now and then in a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress

log = logging.getLogger("docsieve")

Report = Callable[[float, float], None]
"""Takes the work done so far and the total, in any one unit."""

_SECONDS_BETWEEN_LINES = 20


@contextmanager
def progress(title: str) -> Iterator[Report]:
    """Show one step's progress, and log its duration when it ends. Silent unless the `docsieve` logger shows INFO."""
    console = Console(stderr=True)
    started = logged = time.monotonic()
    first: tuple[float, float] | None = None  # A resumed step starts part done, so speed counts from here.
    live = console.is_terminal and log.isEnabledFor(logging.INFO)
    bar = Progress(console=console, transient=True, disable=not live)
    task = bar.add_task(title, total=None)

    def report(done: float, total: float) -> None:
        nonlocal first, logged
        bar.update(task, completed=done, total=total)
        now = time.monotonic()
        first = first or (now, done)
        if not live and now - logged > _SECONDS_BETWEEN_LINES and first[1] < done < total:
            left = (total - done) * (now - first[0]) / (done - first[1])
            log.info("%s: %.0f%%, about %s left", title, 100 * done / total, timedelta(seconds=round(left)))
            logged = now

    if live:
        bar.start()
    try:
        yield report
    finally:
        if live:
            bar.stop()
    log.info("%s: done in %.1f s", title, time.monotonic() - started)
