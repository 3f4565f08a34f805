"""Answer over HTTP, in Hugging Face's text-classification protocol."""

from argparse import ArgumentParser, Namespace

from docsieve.commands.classify import share
from docsieve.commands.options import add_shortcut_flags, answering
from docsieve.commands.outcome import Outcome
from docsieve.errors import DocsieveError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model that is promoted into this folder takes over without a restart")
    add("--port", type=int, default=8080, metavar="N", help="0 picks a free one (default: 8080)")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="any but loopback needs a token in $DOCSIEVE_TOKEN")
    add("--precision", type=share, metavar="SHARE", help="abstain so that 0.95 or 95%% of the other answers are right")
    add("--other", metavar="NAME", help="the label for a text that belongs to none of the classes")
    add_shortcut_flags(parser)


def run(args: Namespace) -> Outcome:
    from docsieve.workflows.serve import serve

    if not 0 <= args.port < 1 << 16:
        raise DocsieveError(f"There is no port {args.port}. Choose a --port from 0 to 65535.")
    serve(args.model, args.host, args.port, answering(args))
    return Outcome({"stopped": True}, text="Stopped.")
