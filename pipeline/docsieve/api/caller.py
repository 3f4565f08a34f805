"""Running a workflow in a process that is not ours, such as a notebook's."""

import logging
import os
import random
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np

from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import log
from docsieve.store.outages import is_temporary

_SIGNALS = signal.SIGINT, signal.SIGTERM
_FLAG = re.compile(r"(?<!\S)--([a-z]+(?:-[a-z]+)*)\b")
_COMMAND = re.compile(r"`docsieve [^`]*`")


@contextmanager
def as_guest() -> Iterator[None]:
    """Show progress, raise only DocsieveError for what a user can put right, and leave the process as it was.

    Ray, PyTorch and transformers are configured through the whole process's state, so it is put back afterwards.
    """
    with patch.dict(os.environ), _same_hooks(), _same_logging(), _same_random_state(), warnings.catch_warnings():
        _show_progress()
        try:
            yield
        except DocsieveError as error:
            for flag in dict.fromkeys(_FLAG.findall(_COMMAND.sub("", str(error)))):
                error.add_note(f"In Python, --{flag} is the keyword {flag.replace('-', '_')}.")
            raise
        except OSError as error:
            raise (TemporaryError if is_temporary(error) else DocsieveError)(str(error)) from error


def _show_progress() -> None:
    """Through the caller's handlers if there are any. A level that the caller gave our logger stands."""
    if log.level == logging.NOTSET:
        log.setLevel(logging.INFO)
    if not log.hasHandlers():
        log.addHandler(logging.StreamHandler())
        log.propagate = False  # A library may give the root logger a handler meanwhile.


@contextmanager
def _same_hooks() -> Iterator[None]:
    """Ray takes over SIGTERM and uncaught exceptions."""
    handlers, excepthook = {number: signal.getsignal(number) for number in _SIGNALS}, sys.excepthook
    try:
        yield
    finally:
        sys.excepthook = excepthook
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) != handler:
                signal.signal(number, handler)


@contextmanager
def _same_logging() -> Iterator[None]:
    before = {logger: (logger.level, logger.handlers[:], logger.propagate) for logger in _loggers()}
    try:
        yield
    finally:
        for logger in _loggers():
            if logger in before:
                level, logger.handlers, logger.propagate = before[logger]
                if logger.level != level:
                    logger.setLevel(level)
            elif logger.level == logging.CRITICAL:  # Of a library that we imported and silenced, such as Ray.
                logger.setLevel(logging.NOTSET)


def _loggers() -> list[logging.Logger]:
    known = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(one for one in known if isinstance(one, logging.Logger))]


@contextmanager
def _same_random_state() -> Iterator[None]:
    """Training seeds the global generators, which would make the caller's next draws the same after every call."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
            stack.enter_context(torch.random.fork_rng(devices))
        else:
            stack.callback(lambda: "torch" in sys.modules and sys.modules["torch"].seed())
        yield
