"""Classify the files that are new or changed since the last run."""

from argparse import ArgumentParser, Namespace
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
from docsieve.commands.outcome import Outcome

if TYPE_CHECKING:
    from docsieve.nightly.summary import Summary
    from docsieve.store.location import Location
    from docsieve.workflows.classify import Preview


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 done; 2 wrong command; 3 a file could not be read; 4 too many rows rejected; 5 drift; "
        "75 try again."
    )
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("inputs", metavar="INPUT", nargs="+", help="files, folders, globs or URIs")
    add("--out", metavar="OUT", required=True, help="the folder of results; use the same one every night")
    keep = parser.add_mutually_exclusive_group().add_argument
    keep("--keep", action="append", default=[], metavar="COLUMN", help="copy an input column into the predictions")
    keep("--keep-all", action="store_true", help="copy every input column, in its own type")
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave out these files or folders")
    add("--allow-empty", action="store_true", help="an input that matches no file is no error")
    add("--prune", action="store_true", help="retire the results of every input that is gone")
    add("--dry-run", action="store_true", help="list the files that a run would classify, and write nothing")
    add("--max-rejected", type=share, default=0.1, metavar="SHARE", help="of new rows: 0.05 or 5%% (default: 10%%)")
    add("--fail-on-drift", action="store_true", help="exit with status 5 on a drift alert")
    add("--precision", type=share, metavar="SHARE", help="abstain so that 0.95 or 95%% of the other answers are right")
    add("--explain", action="store_true", help="give the words that drove each answer")
    add("--top", type=int, metavar="K", help="also give the K most probable labels, with their confidences")
    add("--other", metavar="NAME", help="the label for a text that belongs to none of the classes")
    add_shortcut_flags(parser)
    change = parser.add_argument_group("after a change of model or options").add_mutually_exclusive_group()
    for choice, does in (("reclassify", "replace the earlier results"), ("only-new", "keep the earlier results")):
        change.add_argument(f"--{choice}", dest="on_change", action="store_const", const=choice, help=does)
    add_reading_flags(parser)
    add_engine_flags(parser)


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def run(args: Namespace) -> Outcome:
    from docsieve.config.classify import ClassifyOptions
    from docsieve.config.loading import validated
    from docsieve.store.location import Location
    from docsieve.workflows.classify import classify, preview

    given = {name: value for name in ClassifyOptions.model_fields if (value := getattr(args, name, None)) is not None}
    options = validated(ClassifyOptions, given | {"reading": reading_flags(args), "answering": answering(args)})
    model, out = Location.of(args.model), Location.of(args.out)
    if args.dry_run:
        return _previewed(preview(model, args.inputs, out, options), args.prune)
    return _done(classify(model, args.inputs, out, options, run_options(args)), out, bool(args.precision))


def _previewed(found: Preview, prune: bool) -> Outcome:
    sources, size = [file.source for file in found.pending], sum(file.size for file in found.pending)
    text = f"Files to classify: {len(sources):,} ({size / 1e6:,.1f} MB). Done before: {found.skipped:,}."
    return Outcome(
        {"pending": sources, "bytes": size, "files_skipped": found.skipped} | ({"gone": found.pruned} if prune else {}),
        [*([source] for source in sources), *([source, "(gone)"] for source in found.pruned)],
        f"{text} Gone, and to be retired: {len(found.pruned):,}." if prune else text,
    )


def _done(summary: Summary, out: Location, may_abstain: bool) -> Outcome:
    files = f"{summary.files_done:,} done, {summary.files_skipped:,} skipped, {summary.files_failed:,} failed"
    rows = [
        ["rows", f"{summary.rows_in:,} in, {summary.predicted:,} predicted, {summary.rejected:,} rejected"],
        ["files", f"{files}, {summary.files_moved:,} moved" if summary.files_moved else files],
    ]
    if summary.files_retired:
        rows.append(["retired", f"{summary.rows_retired:,} rows, to {out / 'retired' / summary.run}"])
    if may_abstain:
        rows.append(["abstained", f"{summary.abstained:,} of those predicted"])
    if summary.judged.foreign_share is not None:
        rows.append(["foreign", f"{summary.judged.foreign_share:.1%} of the texts look like none of the classes"])
    rows += [["drift", signal.change] for signal in summary.drift.signals if signal.alert]
    rows.append(["report", str(out / "report.html")])
    return Outcome(asdict(summary), rows, "\n".join(summary.problems), summary.exit_status)
