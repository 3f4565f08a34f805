"""Write the predictions as one CSV, JSON Lines or Parquet file, in input order."""

from argparse import ArgumentParser, Namespace

from docsieve.commands.outcome import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder that `docsieve classify` wrote")
    parser.add_argument("file", metavar="FILE", help="ends in .csv, .jsonl or .parquet")


def run(args: Namespace) -> Outcome:
    from docsieve.store.location import Location
    from docsieve.workflows.export import export

    file = Location.of(args.file)
    rows = export(Location.of(args.out), file)
    return Outcome({"file": str(file), "rows": rows}, text=f"Wrote {rows:,} rows to {file}.")
