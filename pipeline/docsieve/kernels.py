"""Loops over arrays that Numba compiles, once there is enough work to repay loading it.

Importing Numba and its cached code takes about half a second, in which Python itself gets through some tens of
kilobytes. So a process interprets a loop until it has done that much work, and runs the compiled one from then on.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

_INTERPRETED_ITEMS = 100_000
_KEPT_BYTES = 16 << 20

_helpers: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
_lock = threading.Lock()
_items_left = _INTERPRETED_ITEMS


def kernel[**Arguments, Result](loop: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The loop's first argument is an array, whose length measures its work. Compiled, it releases the GIL."""

    @wraps(loop)
    def run(*arguments: Any) -> Result:
        global _items_left
        _items_left -= len(arguments[0])
        if _items_left < 0:
            return (_compiled.get(loop) or _compile(loop))(*arguments)
        with np.errstate(over="ignore"):  # Hashes wrap around.
            return loop(*arguments)  # type: ignore[call-arg]

    return run  # type: ignore[return-value]


def inlined[Function: Callable[..., Any]](helper: Function) -> Function:
    """A function that kernels may call. Numba's cache does not notice a change to one in another file."""
    _helpers.append(helper)
    return helper


def always_compile() -> None:
    """For a process that will live long, such as a server."""
    global _items_left
    _items_left = -1


def _compile(loop: Callable[..., Any]) -> Callable[..., Any]:
    import numba
    from numba.extending import register_jitable

    # Freeing a block this large raises glibc's thresholds, so that a loop's arrays are no longer new pages each time.
    np.empty(_KEPT_BYTES, np.uint8)
    with _lock:
        while _helpers:
            register_jitable(_helpers.pop())
        try:
            compiled = numba.njit(loop, nogil=True, cache=True, error_model="numpy")
        except RuntimeError:  # Neither the install nor the user's cache folder can be written.
            compiled = numba.njit(loop, nogil=True, error_model="numpy")
        return _compiled.setdefault(loop, compiled)
