"""Flags that several commands share."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from docsieve.corpus.formats import FORMATS

if TYPE_CHECKING:
    from docsieve.config.answering import Answering
    from docsieve.config.run import RunOptions


def add_reading_flags(parser: ArgumentParser, *, labelled: bool = False) -> None:
    group = parser.add_argument_group("reading the files")
    group.add_argument(
        "--text-column", dest="text_columns", action="append", metavar="NAME", help="repeat it to join several columns"
    )
    group.add_argument("--id-column", metavar="NAME", help="default: id, where the file has it")
    if labelled:
        group.add_argument(
            "--label-column", action="append", metavar="NAME", help="default: label; repeat it for columns of 0 and 1"
        )
        group.add_argument("--label-separator", metavar="TEXT", help="between a text's labels, if it has several")
    group.add_argument("--encoding", metavar="NAME", help="the one that the files were saved in, if not UTF-8")
    group.add_argument(
        "--format",
        choices=list(FORMATS),
        help="for .txt files and unknown endings: lines is one text per line, documents is one per file",
    )
    group.add_argument("--quote", metavar="CHAR|none", help='what quotes a CSV field (default: ")')
    group.add_argument("--escape", metavar="CHAR", help="what escapes a quote in a CSV field (default: doubling it)")
    group.add_argument(
        "--no-header", dest="header", action="store_const", const=False, help="the columns are then named 1, 2, 3..."
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the one that has the columns)")


def reading_flags(args: Namespace) -> dict[str, Any]:
    """The `ReadSettings` that the user gave."""
    from docsieve.config.reading import ReadSettings

    return _given(args, tuple(ReadSettings.model_fields))


def add_shortcut_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("speed against accuracy").add_mutually_exclusive_group()
    group.add_argument("--exact", action="store_true", help="every text through the whole model, at full precision")
    group.add_argument(
        "--budget", type=float, metavar="POINTS", help="of accuracy that shortcuts may cost; see the model's report"
    )


def answering(args: Namespace) -> Answering:
    from docsieve.config.answering import Answering
    from docsieve.config.loading import validated

    return validated(Answering, _given(args, tuple(Answering.model_fields)))


def add_engine_flags(parser: ArgumentParser, *, training: bool = False) -> None:
    group = parser.add_argument_group("where it runs")
    group.add_argument("--engine", choices=["auto", "ray", "local"], help="local: in this process, without Ray")
    group.add_argument("--max-workers", type=int, metavar="N", help="use at most N cores, or N GPUs")
    group.add_argument("--gpus", type=int, metavar="N", help="how many an autoscaler can start (or $DOCSIEVE_GPUS)")
    if training:
        group.add_argument("--train-workers", type=int, metavar="N", help="default: one for each GPU, or else one")
    group.add_argument(
        "--wait", type=float, metavar="SECONDS", help="for the cluster to provide workers (default: 300)"
    )


def run_options(args: Namespace) -> RunOptions:
    from docsieve.config.loading import validated
    from docsieve.config.run import RunOptions

    return validated(RunOptions, _given(args, tuple(RunOptions.model_fields)))


def _given(args: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}
