"""Download one of the papers' corpora, with a checksum."""

import argparse
from dataclasses import asdict

from docsieve.commands.outcome import Outcome
from docsieve.commands.working_dir import refuse_temporary_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="mr, r8, r52, ohsumed, 20ng, agnews, sst2, or demo (no download)")
    parser.add_argument(
        "--out", metavar="DIR", help="where to write train.parquet and test.parquet (default: data/NAME)"
    )
    parser.add_argument("--mirror", metavar="URL", help="a server that has the same files under the same paths")


def run(args: argparse.Namespace) -> Outcome:
    from docsieve.corpus.public import fetch
    from docsieve.store.location import Location

    name = args.name.lower()
    args.out = args.out or f"data/{name}"
    refuse_temporary_results(args)
    folder = Location.of(args.out)
    fetched = fetch(name, folder, mirror=args.mirror)
    return Outcome(
        data={"name": name, "out": str(folder), **asdict(fetched)},
        text=f"Wrote {fetched.train:,} training and {fetched.test:,} test texts to {folder}.\n"
        f"Credit: {fetched.credit}.",
    )
