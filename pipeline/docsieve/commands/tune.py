"""Run a sweep over settings, and rank them on validation."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from docsieve.commands.options import add_engine_flags, add_reading_flags, reading_flags, run_options
from docsieve.commands.outcome import Outcome

_SOME_FAILED = 3
_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 done; 2 wrong command; 3 a trial failed; 75 try again."
    add = parser.add_argument
    add("sweep", metavar="SWEEP.yaml")
    add("--out", metavar="DIR", required=True, help="the folder of results; name it again to resume")
    add("--data", action="append", metavar="DATA", help="in place of the sweep's data sets; repeat it for several")
    add("--seeds", type=int, nargs="+", metavar="N", help="in place of the sweep's seeds")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a base setting, such as preset=fast")
    add_reading_flags(parser, labelled=True)
    add_engine_flags(parser)


def run(args: Namespace) -> Outcome:
    from docsieve.config.loading import parse_assignment, read_yaml
    from docsieve.config.sweep import load_sweep
    from docsieve.store.location import Location

    given = {name: value for name in ("data", "seeds") if (value := getattr(args, name))}
    sweep = load_sweep(
        read_yaml(Location.of(args.sweep)) | given,
        {"data": reading} if (reading := reading_flags(args)) else {},
        *map(parse_assignment, args.set),
    )
    options, out = run_options(args), Location.of(args.out)
    from docsieve.workflows.tune import run_sweep

    done = run_sweep(sweep, out, options)
    best = done.ranking.overall[:_SHOWN]
    splits = ["validation", "test"] if best and best[0].test else ["validation"]
    rows: list[list[object]] = [[*(f"{split} {sweep.metric}, %" for split in splits), "settings"]] if best else []
    rows += [[*(getattr(one, split)[sweep.metric] for split in splits), one.point] for one in best]
    counts = ", ".join(f"{count} {status}" for status, count in done.trials.items())
    lines = [f"Trials: {counts}. See {out / 'report.html'}.", *(f"Failed: {error}" for error in done.errors[:_SHOWN])]
    lines += [f"To train the best: docsieve train DATA --out MODEL --config {out / 'best.yaml'}"] if best else []
    return Outcome({"out": str(out), **asdict(done)}, rows, "\n".join(lines), _SOME_FAILED if done.errors else 0)
