"""Say what is wrong with labelled data, and about how long training will take."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from docsieve.commands.options import add_reading_flags, reading_flags
from docsieve.commands.outcome import Outcome, one_line, place

_EXAMPLES = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="as for train")
    parser.add_argument("--corrections", metavar="FILE", help="as for train")
    parser.add_argument("--label-map", metavar="FILE.csv", help="as for train")
    parser.add_argument("--encoder", metavar="NAME_OR_FOLDER", help="the one that you will train with")
    parser.add_argument("--group-column", metavar="NAME", help="rows with the same value stay in one split")
    add_reading_flags(parser, labelled=True)


def run(args: Namespace) -> Outcome:
    from docsieve.config.loading import resolve
    from docsieve.corpus.training_data import TrainingData
    from docsieve.store.cache import Cache
    from docsieve.store.location import Location
    from docsieve.workflows.inspect import inspect

    settings = resolve({"data": reading_flags(args)}, {} if args.encoder is None else {"encoder.name": args.encoder})
    corrections, label_map = (None if own is None else Location.of(own) for own in (args.corrections, args.label_map))
    data = TrainingData(tuple(map(Location.of, args.data)), corrections=corrections, label_map=label_map)
    with Cache.open(args.cache_dir) as cache:
        found = inspect(data, settings, cache)
    rows = [
        ["rows", ", ".join(f"{count:,} {split}" for split, count in found.rows.items())],
        ["classes", f"{len(found.classes):,}" + ", several for a text" * found.several_labels],
    ]
    if found.sampled < sum(found.rows.values()):
        rows.append(["sample", f"wrong labels, truncation and scripts are counted in {found.sampled:,} rows"])
    if found.training_seconds:
        times = (f"{name} {_about(seconds)}" for name, seconds in found.training_seconds.items())
        rows.append(["training here", ", ".join(times)])
    lines = [] if found.findings else ["", "Nothing wrong was found."]
    for finding in found.findings:
        lines += ["", f"{finding.count:,}: {one_line(finding.message, 1000)}."]
        for example in finding.examples[:_EXAMPLES]:
            where = place(example.id, example.source, example.row)
            lines += [f"  {one_line(f'''{where}, labelled {", ".join(example.labels)}: {example.note}''', 200)}"]
            lines += [f"      {one_line(example.text)}"] if example.text else []
    return Outcome(asdict(found), rows, "\n".join(lines))


def _about(seconds: int) -> str:
    minutes = max(round(seconds / 60), 1)
    return f"{minutes} min" if minutes < 100 else f"{minutes / 60:,.0f} h"
