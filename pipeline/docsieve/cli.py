"""The `docsieve` command, and the same commands as Ray job scripts."""

import atexit
import gc
import json
import logging
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from docsieve import commands
from docsieve.commands.working_dir import refuse_temporary_results
from docsieve.errors import DocsieveError


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="docsieve", description=sys.modules["docsieve"].__doc__)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in _commands().items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        _add_common_flags(subparser, command)
    return _run(parser.parse_args(argv))


def training_job(model: str) -> int:
    """`docsieve train`, with defaults for DATA (the demo corpus, and the fast preset) and --out."""
    from docsieve.commands import train

    parser = ArgumentParser(description=f"Train {model}. Without DATA, train on the demo corpus.")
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
    parser.set_defaults(run=command.run)


def _run(args: Namespace) -> int:
    log = logging.getLogger("docsieve")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [logging.StreamHandler()], False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop cleans up as Ctrl-C does.
    # torch and transformers make a million lasting objects. Scanning them, at import and at exit, takes over a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        refuse_temporary_results(args)
        outcome = args.run(args)
    except (DocsieveError, OSError) as error:
        log.error("docsieve: %s", error, exc_info=args.verbose)
        return getattr(error, "exit_status", DocsieveError.exit_status)
    except KeyboardInterrupt:
        log.error("docsieve: Stopped. Finished work is kept, and the same command goes on from there.")
        return 130
    print(json.dumps(outcome.data, indent=2) if args.json else outcome.for_people())
    return int(outcome.exit_status)
