"""Show the stage cache, which holds your texts, or prune it."""

from argparse import ArgumentParser, Namespace
from datetime import datetime

from docsieve.commands.outcome import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--prune",
        type=float,
        nargs="?",
        const=30,
        metavar="DAYS",
        help="remove what has not been used for DAYS (default: 30); 0 removes all that no run is using",
    )


def run(args: Namespace) -> Outcome:
    from docsieve.store.cache import Cache

    cache = Cache.at(args.cache_dir)
    removed = [] if args.prune is None else cache.prune(args.prune * 86_400)
    entries = sorted(cache.entries(), key=lambda entry: entry.last_used)
    data = [
        {
            "name": entry.folder.name,
            "bytes": entry.size,
            "last_used": datetime.fromtimestamp(entry.last_used).isoformat(" ", "minutes"),
            "finished": entry.finished,
        }
        for entry in entries
    ]
    rows = [
        [entry.folder.name, f"{entry.size / 1e6:,.1f} MB", shown["last_used"], "" if entry.finished else "unfinished"]
        for entry, shown in zip(entries, data, strict=True)
    ]
    size, freed = (sum(entry.size for entry in group) for group in (entries, removed))
    text = f"{cache.root} holds {size / 1e6:,.1f} MB."
    text += "" if args.prune is None else f" Removed {len(removed)} entries, {freed / 1e6:,.1f} MB."
    return Outcome({"cache": str(cache.root), "bytes": size, "bytes_removed": freed, "entries": data}, rows, text)
