"""Google Cloud Storage and Cloudflare R2 allow one write a second to a key, and answer a quicker one with 429."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_WRITES = 1.0

_next_write: dict[str, float] = {}
"""For each key that this process has just written, the earliest time for its next write."""
_changed = threading.Condition()


@contextmanager
def paced(key: str) -> Iterator[None]:
    """Enclose one write. It starts at least a second after this process's last write to that key ended."""
    with _changed:
        while (wait := _next_write.get(key, 0) - time.monotonic()) > 0:
            _changed.wait(None if wait == math.inf else wait)
        _next_write[key] = math.inf
    try:
        yield
    finally:
        with _changed:
            now = time.monotonic()
            for expired in [other for other, earliest in _next_write.items() if earliest <= now]:
                del _next_write[expired]
            _next_write[key] = now + SECONDS_BETWEEN_WRITES
            _changed.notify_all()
