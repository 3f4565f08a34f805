"""Make the previous version of a model the live one, or list its versions."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from docsieve.commands.outcome import Outcome

if TYPE_CHECKING:
    from docsieve.workflows.rollback import ListedVersion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="show the kept versions, and change nothing")
    choice.add_argument("--to", metavar="ID", help="the version to make live; the start of its id is enough")


def run(args: Namespace) -> Outcome:
    from docsieve.store.location import Location
    from docsieve.workflows.rollback import list_versions, roll_back

    model = Location.of(args.model)
    if args.list:
        versions = list_versions(model)
        text = "\n\n".join("\n".join(_describe(version)) for version in versions)
        return Outcome({"model": str(model), "versions": list(map(asdict, versions))}, text=text)
    before, after = (version.model_id for version in roll_back(model, args.to))
    undo = f" {before} is kept: `--to {before}` brings it back." if before != after else ""
    return Outcome({"model": str(model), "live": after, "replaced": before}, text=f"{after} is live in {model}.{undo}")


def _describe(version: ListedVersion) -> Iterator[str]:
    yield f"{version.model_id}  saved {version.saved}" + "  (live)" * version.live
    if scores := version.scores:
        found = f"accuracy {scores.accuracy:.2%}, macro-F1 {scores.macro_f1:.2%}"
        yield f"  scores    {found}, on {scores.texts:,} {scores.split} texts"
    if version.previous:
        yield f"  replaced  {version.previous}"
    if version.promoted_from:
        yield f"  promoted  from {version.promoted_from}"
    origin = version.provenance or {}
    with suppress(KeyError, TypeError):  # A model from before provenance was recorded.
        yield f"  command   {origin['command']}"
        for source in origin["inputs"]:
            yield "  input     {source} ({role}, {rows:,} rows, digest {digest})".format_map(source)
        yield "  rows      " + ", ".join(f"{count:,} {split}" for split, count in origin["rows"].items())
        yield "  software  " + ", ".join(f"{name} {release}" for name, release in origin["software"].items())
