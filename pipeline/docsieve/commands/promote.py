"""Make a new model the live version of another, unless it scores lower."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from docsieve.commands.evaluate import describe_comparison, score_rows
from docsieve.commands.options import (
    add_engine_flags,
    add_reading_flags,
    add_shortcut_flags,
    answering,
    reading_flags,
    run_options,
)
from docsieve.commands.outcome import Outcome

_REFUSED = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("new", metavar="NEW", help="the model to promote")
    parser.add_argument("live", metavar="LIVE", help="the model that is in use")
    parser.add_argument("--test", metavar="LABELLED", required=True, help="rows that neither model was trained on")
    add_shortcut_flags(parser)
    add_reading_flags(parser, labelled=True)
    add_engine_flags(parser)


def run(args: Namespace) -> Outcome:
    from docsieve.store.location import Location
    from docsieve.workflows.promote import promote

    new, live, test = map(Location.of, (args.new, args.live, args.test))
    done = promote(new, live, test, reading_flags(args), run_options(args), answering(args))
    found = done.evaluation
    data = {
        "promoted": done.promoted,
        "new": done.new_id,
        "previous": done.previous_id,
        "scores": found and asdict(found.metrics),
        "against": found and found.against and asdict(found.against),
        "left_out": found.left_out if found else {},
        "collapsed_classes": list(map(asdict, done.collapses)),
    }
    if not found or not found.against:
        return Outcome(data, text=f"{done.new_id} is live in {live} already.")

    lines = [describe_comparison(found.against)]
    if gained := found.against.right_in_new_classes:
        lines += [f"It also gets {gained:,} texts right in classes that the live model lacks, and those count for it."]
    lines += [
        f'The class "{one.label}" collapses: the new model finds {one.recall_after:.0%} of its {one.support:,} texts, '
        f"and the model before it {one.recall_before:.0%}."
        for one in done.collapses
    ]
    if done.promoted:
        lines += [f"Promoted: {done.new_id} is live in {live}. `docsieve rollback` brings {done.previous_id} back."]
    else:
        cause = "there is no verdict" if found.against.withheld else "the new model scores lower"
        lines += [f"Not promoted, as {cause}. {done.previous_id} stays live in {live}."]
    rows = score_rows({"new": found.metrics, "live": found.against.other}, found.several_labels)
    return Outcome(data, rows, "\n".join(lines), 0 if done.promoted else _REFUSED)
