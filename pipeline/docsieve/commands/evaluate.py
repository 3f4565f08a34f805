"""Score a saved model on labelled documents."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from docsieve.commands.options import (
    add_engine_flags,
    add_reading_flags,
    add_shortcut_flags,
    answering,
    reading_flags,
    run_options,
)
from docsieve.commands.outcome import Outcome, one_line, place

if TYPE_CHECKING:
    from docsieve.evaluation.comparison import Comparison
    from docsieve.evaluation.metrics import Metrics

_WEAKEST = 5
_MISTAKES = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "labelled", metavar="LABELLED", help="a file, glob or folder; of a folder of splits, its test.*"
    )
    parser.add_argument("--against", metavar="OTHER", help="a model, or a file of predictions, to compare with")
    add_shortcut_flags(parser)
    add_reading_flags(parser, labelled=True)
    add_engine_flags(parser)


def run(args: Namespace) -> Outcome:
    from docsieve.store.location import Location
    from docsieve.workflows.evaluate import evaluate

    model, labelled = Location.of(args.model), Location.of(args.labelled)
    against = None if args.against is None else Location.of(args.against)
    found = evaluate(model, labelled, reading_flags(args), run_options(args), answering(args), against)
    weakest = sorted((score for score in found.metrics.classes if score.support), key=lambda score: score.f1)[:_WEAKEST]
    lines = ["Lowest F1: " + ", ".join(f"{score.label} {score.f1:.1%} of {score.support:,}" for score in weakest)]
    scores = {"all": found.metrics}
    if found.against:
        scores = {"this model": found.metrics, "the other": found.against.other}
        lines[:0] = [describe_comparison(found.against)]
    lines += ["", "The most confident mistakes:"] if found.mistakes else []
    for mistake in found.mistakes[:_MISTAKES]:
        truth, predicted = (", ".join(labels) or "no label" for labels in (mistake.truth, mistake.predicted))
        where = place(mistake.id, mistake.source, mistake.row)
        lines += [one_line(f"{where}: labelled {truth}, predicted {predicted} at {mistake.certainty:.1%}", 200)]
        lines += [f"    {one_line(mistake.text)}"]
    data = asdict(found.metrics) | {
        "left_out": found.left_out,
        "mistakes": list(map(asdict, found.mistakes)),
        "against": found.against and asdict(found.against),
    }
    return Outcome(data, score_rows(scores, found.several_labels), "\n".join(lines))


def score_rows(splits: Mapping[str, Metrics | None], several: bool) -> list[list[str]]:
    heading = ["all labels right", "95% interval", "micro-F1"] if several else ["accuracy", "95% interval"]
    rows = [["", "texts", *heading, "macro-F1", "calibration error"]]
    for name, found in splits.items():
        if found:
            scores = [f"{found.accuracy:.2%}", "{:.1%} to {:.1%}".format(*found.accuracy_interval)]
            scores += [f"{found.micro_f1:.2%}"] * several + [f"{found.macro_f1:.2%}"]
            rows.append(
                [name, f"{found.texts:,}", *scores, f"{found.calibration.error:.3f}" if found.calibration else ""]
            )
    return rows


def describe_comparison(found: Comparison) -> str:
    if found.withheld:
        return f"No verdict. {found.withheld}"
    low, high = (100 * end for end in found.difference_interval)
    size = f"{100 * found.difference:+.2f} points (95%: {low:+.2f} to {high:+.2f}; p = {found.p_value:.2g})"
    if not found.significant:
        return f"The difference is within noise: {size}."
    return f"This model is {'better' if found.difference > 0 else 'worse'} by more than noise: {size}."
