"""Train a classifier on labelled documents."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from docsieve.commands.evaluate import score_rows
from docsieve.commands.options import add_engine_flags, add_reading_flags, reading_flags, run_options
from docsieve.commands.outcome import Outcome
from docsieve.config.shorthands import SHORTHANDS
from docsieve.errors import DocsieveError

if TYPE_CHECKING:
    from docsieve.store.location import Location


def add_arguments(parser: ArgumentParser, *, job_defaults: bool = False) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="*" if job_defaults else "+",
        help="labelled files, or folders with train.* and, if you have them, validation.* and test.*",
    )
    parser.add_argument("--out", metavar="MODEL", required=not job_defaults, help="the folder to save the model in")
    parser.add_argument("--model", metavar="NAME", help="the family of model, such as pasig or iigat; default: auto")
    parser.add_argument(
        "--preset",
        choices=["fast", "balanced", "best", "paper"],
        help="fast: minutes on a CPU; balanced (default): fine-tunes a small encoder; best: for a GPU; "
        "paper: as published",
    )
    parser.add_argument("--encoder", metavar="NAME_OR_FOLDER", help="any BERT-like Hugging Face model")
    parser.add_argument("--multilingual", action="store_true", default=None, help="an encoder for many languages")
    parser.add_argument("--word-vectors", metavar="FILE", help="GloVe or word2vec text, in place of the encoder")
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--config", metavar="FILE.yaml", help="settings on top of the preset")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one setting, such as gnn.k1=10"
    )
    parser.add_argument("--group-column", metavar="NAME", help="rows with the same value stay in one split")
    parser.add_argument("--mlflow", action="store_true", help="log the run to MLflow, at $MLFLOW_TRACKING_URI")
    more = parser.add_argument_group("more to learn from")
    for flag, metavar, meaning in (
        ("--unlabelled", "INPUT", "texts without labels, as `classify` reads them; repeat it for several"),
        ("--corrections", "FILE", "labels that override the data's, matched by id or else text; other rows are added"),
        ("--label-map", "FILE.csv", "the columns `from` and `to` rename and merge classes"),
    ):
        more.add_argument(flag, action="append", default=[], metavar=metavar, help=meaning)
    add_reading_flags(parser, labelled=True)
    add_engine_flags(parser, training=True)


def run(args: Namespace) -> Outcome:
    from docsieve.config.loading import parse_assignment, read_yaml, resolve
    from docsieve.corpus.training_data import TrainingData
    from docsieve.store.location import Location

    settings = resolve(
        getattr(args, "job_settings", {}),
        {} if args.data else {"preset": "fast"},
        read_yaml(Location.of(args.config)) if args.config else {},
        {key: value for flag, key in SHORTHANDS.items() if (value := getattr(args, flag)) is not None},
        {"data": reading_flags(args)},
        *map(parse_assignment, args.set),
    )
    options, out = run_options(args), Location.of(args.out)
    data = TrainingData(
        labelled=tuple(map(Location.of, args.data)),
        unlabelled=tuple(map(Location.of, args.unlabelled)),
        corrections=_at_most_one("--corrections", args.corrections),
        label_map=_at_most_one("--label-map", args.label_map),
    )
    from docsieve.workflows.tracking import train_tracked
    from docsieve.workflows.train import train

    result = (train_tracked if args.mlflow else train)(data, out, settings, options)
    rows = score_rows({"validation": result.validation, "test": result.test}, result.several_labels)
    return Outcome({"model": str(out), **asdict(result)}, rows, f"Saved {out} after {result.seconds:.0f} s.")


def _at_most_one(flag: str, given: list[str]) -> Location | None:
    """argparse would keep the last, and drop the others without a word."""
    from docsieve.store.location import Location

    if len(given) > 1:
        raise DocsieveError(f"{flag} is given {len(given)} times. Put the rows in one file.")
    return Location.of(given[0]) if given else None
