"""Write the predictions as one CSV or JSON Lines file, in input order."""

from argparse import ArgumentParser, Namespace

from docsieve.commands.outcome import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder that `docsieve classify` wrote")
    parser.add_argument("file", metavar="FILE", help="ends in .csv or .jsonl")


def run(args: Namespace) -> Outcome:
    from docsieve.nightly.export import export
    from docsieve.store.location import Location

    file = Location.of(args.file)
    rows = export(Location.of(args.out), file)
    return Outcome({"file": str(file), "rows": rows}, text=f"Wrote {rows:,} rows to {file}.")
