"""Write the rows that are most worth labelling next to a CSV file."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from docsieve.commands.options import add_engine_flags, add_reading_flags, reading_flags, run_options
from docsieve.commands.outcome import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("inputs", metavar="INPUT", nargs="+", help="files, folders, globs or URIs")
    add("--count", type=int, default=100, metavar="N", help="how many rows (default: 100)")
    add("--out", metavar="FILE.csv", required=True, help="a file that does not exist yet")
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave out these files or folders")
    add_reading_flags(parser)
    add_engine_flags(parser)


def run(args: Namespace) -> Outcome:
    from docsieve.corpus.listing import find_files
    from docsieve.store.location import Location
    from docsieve.workflows.suggest import suggest

    files, out = find_files(args.inputs, exclude=args.exclude), Location.of(args.out)
    done = suggest(Location.of(args.model), files, out, args.count, reading_flags(args), run_options(args))
    text = (
        f"Wrote {done.suggested:,} of {done.rows:,} rows to {out}. Labelled already, and left out: {done.labelled:,}.\n"
        "Fill in the labels, and name this file beside the earlier ones in `docsieve train`."
    )
    return Outcome({"file": str(out), **asdict(done)}, text=text)
