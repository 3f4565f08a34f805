"""Classify the files that are new or changed since the last run."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from docsieve.commands.options import (
    add_engine_flags,
    add_reading_flags,
    add_shortcut_flags,
    answering,
    reading_flags,
    run_options,
)
from docsieve.commands.outcome import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 done; 2 wrong command; 3 a file could not be read; 4 too many rows rejected; 5 drift; "
        "75 try again."
    )
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("inputs", metavar="INPUT", nargs="+", help="files, folders, globs or URIs")
    add("--out", metavar="OUT", required=True, help="the folder of results; use the same one every night")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy an input column into the predictions")
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave out these files or folders")
    add("--allow-empty", action="store_true", help="an input that matches no file is no error")
    add("--dry-run", action="store_true", help="list the files that a run would classify, and write nothing")
    add("--max-rejected", type=share, default=0.1, metavar="SHARE", help="of new rows: 0.05 or 5%% (default: 10%%)")
    add("--fail-on-drift", action="store_true", help="exit with status 5 on a drift alert")
    add("--precision", type=share, metavar="SHARE", help="abstain so that 0.95 or 95%% of the other answers are right")
    add("--explain", action="store_true", help="give the words that drove each answer")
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
    from docsieve.errors import DocsieveError
    from docsieve.store.location import Location
    from docsieve.workflows.classify import classify, preview

    if not args.out:  # An unset shell variable, which would otherwise mean the working directory.
        raise DocsieveError("--out is an empty string. Name a folder for the results.")
    given = {name: value for name in ClassifyOptions.model_fields if (value := getattr(args, name, None)) is not None}
    options = validated(ClassifyOptions, given | {"reading": reading_flags(args), "answering": answering(args)})
    model, out = Location.of(args.model), Location.of(args.out)
    if args.dry_run:
        pending, skipped = preview(model, args.inputs, out, options)
        size = sum(file.size for file in pending)
        return Outcome(
            {"pending": [file.source for file in pending], "bytes": size, "files_skipped": skipped},
            [[file.source] for file in pending],
            f"Files to classify: {len(pending):,} ({size / 1e6:,.1f} MB). Done before: {skipped:,}.",
        )
    done = classify(model, args.inputs, out, options, run_options(args))
    rows = [
        ["rows", f"{done.rows_in:,} in, {done.predicted:,} predicted, {done.rejected:,} rejected"],
        ["files", f"{done.files_done:,} done, {done.files_skipped:,} skipped, {done.files_failed:,} failed"],
        *([["abstained", f"{done.abstained:,} of those predicted"]] if args.precision else []),
        *(["drift", signal.change] for signal in done.drift.signals if signal.alert),
        ["report", str(out / "report.html")],
    ]
    return Outcome(asdict(done), rows, "\n".join(done.problems), done.exit_status)
