"""Progress with time remaining: a bar on a terminal or in a notebook, and a line now and then in a log."""

import html
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

log = logging.getLogger("docsieve")

Report = Callable[[float, float], None]
"""Takes the work done so far and the total, in any one unit."""

_SECONDS_BETWEEN_LINES = 20
_SECONDS_BETWEEN_NOTEBOOK_UPDATES = 0.5


@contextmanager
def progress(title: str) -> Iterator[Report]:
    """Show one step's progress, and log its duration when it ends. Silent unless the `docsieve` logger shows INFO."""
    started = time.monotonic()
    with _display(title) as report:
        yield report
    log.info("%s: done in %.1f s", title, time.monotonic() - started)


def _display(title: str) -> AbstractContextManager[Report]:
    if log.isEnabledFor(logging.INFO):
        if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
            return _notebook_bar(title)
        if sys.stderr and sys.stderr.isatty():
            return _terminal_bar(title)
    return _log_lines(title)


@contextmanager
def _terminal_bar(title: str) -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def _notebook_bar(title: str) -> Iterator[Report]:
    """Plain HTML, which needs no widget extension."""
    from IPython.display import display

    def bar(share: float | None = None, status: str = "") -> dict[str, str]:
        value = "" if share is None else f' value="{share:.3f}"'
        return {"text/html": f"{html.escape(title)} <progress{value}></progress> {status}", "text/plain": title}

    shown = display(bar(), raw=True, display_id=True)
    try:
        yield _now_and_then(_SECONDS_BETWEEN_NOTEBOOK_UPDATES, lambda *state: shown.update(bar(*state), raw=True))
    finally:
        shown.update({"text/html": "", "text/plain": ""}, raw=True)


@contextmanager
def _log_lines(title: str) -> Iterator[Report]:
    yield _now_and_then(_SECONDS_BETWEEN_LINES, lambda _, status: log.info("%s: %s", title, status))


def _now_and_then(seconds: float, show: Callable[[float, str], object]) -> Report:
    """Calls `show` with the share that is done and the time that is left, at most once in that many seconds."""
    shown = time.monotonic()
    first: tuple[float, float] | None = None  # A resumed step starts part done, so speed counts from here.

    def report(done: float, total: float) -> None:
        nonlocal first, shown
        now = time.monotonic()
        first = first or (now, done)
        if now - shown > seconds and first[1] < done < total:
            left = (total - done) * (now - first[0]) / (done - first[1])
            show(done / total, f"{done / total:.0%}, about {timedelta(seconds=round(left))} left")
            shown = now

    return report
