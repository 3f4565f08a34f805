"""The `docsieve` command, and the same commands as Ray job scripts."""

import atexit
import gc
import io
import json
import logging
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import NoReturn

from docsieve import commands
from docsieve.commands.outcome import Outcome
from docsieve.commands.working_dir import refuse_temporary_results
from docsieve.errors import DocsieveError, TemporaryError, without_credentials
from docsieve.install import require_full_install
from docsieve.store.outages import is_temporary

_NEED_FULL_INSTALL = ("train", "tune", "inspect")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="docsieve", description=sys.modules["docsieve"].__doc__)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in _commands().items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        _add_common_flags(subparser, command)
    return _run(parser.parse_args(argv))


def training_job(model: str) -> int:
    """`docsieve train`, with defaults for DATA (the demo corpus, and the fast preset) and --out."""
    from docsieve.commands import train

    parser = _Parser(description=f"Train {model}. Without DATA, train on the demo corpus.")
    train.add_arguments(parser, job_defaults=True)
    _add_common_flags(parser, train)
    parser.set_defaults(job_settings={"model": model}, out=f"out/{model}")
    return _run(parser.parse_args())


def _commands() -> dict[str, ModuleType]:
    """Each module of `commands/` that has `add_arguments` is the command of that name."""
    modules = {
        found.name: import_module(f"docsieve.commands.{found.name}") for found in iter_modules(commands.__path__)
    }
    return {name: module for name, module in modules.items() if hasattr(module, "add_arguments")}


def _add_common_flags(parser: ArgumentParser, command: ModuleType) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--verbose", action="store_true", help="show Ray's logs, and the traceback of an error")
    parser.add_argument("--cache-dir", metavar="DIR", help="default: $DOCSIEVE_CACHE, or ~/.cache/docsieve")
    parser.set_defaults(command=command)


def _run(args: Namespace) -> int:
    log = logging.getLogger("docsieve")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.handlers[0].setFormatter(_Formatter())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop cleans up as Ctrl-C does.
    # torch and transformers make a million lasting objects. Scanning them, at import and at exit, takes over a second.
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)
    try:
        outcome = _outcome(args)
    except (DocsieveError, OSError) as error:
        retry = not isinstance(error, TemporaryError) and is_temporary(error)
        advice = "\nThe store is busy or out of reach. Finished work is kept; run the same command again." * retry
        log.error("docsieve: %s%s", error, advice, exc_info=args.verbose)
        return TemporaryError.exit_status if retry else getattr(error, "exit_status", DocsieveError.exit_status)
    except KeyboardInterrupt:
        log.error("docsieve: Stopped. Finished work is kept, and the same command goes on from there.")
        return 130
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As standard error does. Under cron it may be ASCII.
    print(json.dumps(outcome.data, indent=2) if args.json else outcome.for_people())
    return int(outcome.exit_status)


def _outcome(args: Namespace) -> Outcome:
    name = args.command.__name__.rpartition(".")[2]
    if name in _NEED_FULL_INSTALL:
        require_full_install(f"`docsieve {name}`")
    refuse_temporary_results(args)
    try:
        outcome: Outcome = args.command.run(args)
    except ModuleNotFoundError as error:
        require_full_install(f"This command uses {error.name}, and so", (str(error.name).partition(".")[0],))
        raise
    return outcome


def _skip_last_collection() -> None:
    """Unless torch has imported Triton, whose extension reports every object that is not freed at exit as a leak."""
    if "triton" not in sys.modules:
        gc.freeze()


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_credentials(super().format(record))


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_credentials(message))
