"""Score a saved model on labelled documents."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from docsieve.commands.options import add_engine_flags, add_reading_flags, reading_flags, run_options
from docsieve.commands.outcome import Outcome

if TYPE_CHECKING:
    from docsieve.training.metrics import Metrics

_WEAKEST = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "labelled", metavar="LABELLED", help="a file, glob or folder; of a folder of splits, its test.*"
    )
    add_reading_flags(parser, labelled=True)
    add_engine_flags(parser)


def run(args: Namespace) -> Outcome:
    from docsieve.recipes.evaluate import evaluate
    from docsieve.store.location import Location

    metrics, left_out = evaluate(
        Location.of(args.model), Location.of(args.labelled), reading_flags(args), run_options(args)
    )
    weakest = sorted((score for score in metrics.classes if score.support), key=lambda score: score.f1)[:_WEAKEST]
    text = "Lowest F1: " + ", ".join(f"{score.label} {score.f1:.1%} of {score.support:,}" for score in weakest)
    return Outcome({**asdict(metrics), "left_out": left_out}, score_rows({"all": metrics}), text)


def score_rows(splits: Mapping[str, "Metrics | None"]) -> list[list[str]]:
    rows = [["", "texts", "accuracy", "95% interval", "macro-F1"]]
    for name, found in splits.items():
        if found:
            interval = "{:.1%} to {:.1%}".format(*found.accuracy_interval)
            rows.append([name, f"{found.texts:,}", f"{found.accuracy:.2%}", interval, f"{found.macro_f1:.2%}"])
    return rows
