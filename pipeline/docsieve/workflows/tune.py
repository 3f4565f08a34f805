"""`docsieve tune`: from a sweep to its ranking, best settings and report."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from urllib.parse import quote

import yaml

from docsieve.config.run import RunOptions
from docsieve.config.sweep import Range, Sweep
from docsieve.engine.choice import RayOnDemand, open_engine
from docsieve.engine.local import Engine
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import log, progress
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.store.locks import hold
from docsieve.sweeps.folder import SweepFolder
from docsieve.sweeps.inputs import TrialMaker
from docsieve.sweeps.ranking import Evaluation, Ranking, Standing, distinct, trials_table
from docsieve.sweeps.search import Search
from docsieve.sweeps.trial_run import build_upstream, run_trial
from docsieve.training.run import Run

_BEFORE_THE_GRAPH = ("data.", "split.", "encoder.", "finetune.", "preset", "words.vectors")
_FEW_TEXTS = 10_000  # A trial encodes this many sooner than the cluster could start its actors.


@dataclass(frozen=True)
class SweepResult:
    ranking: Ranking
    trials: dict[str, int]
    """By status."""
    errors: list[str]
    """Each different cause of a failed trial."""
    seconds: float


def run_sweep(sweep: Sweep, out: Location, options: RunOptions) -> SweepResult:
    started = time.monotonic()
    (folder := SweepFolder(out)).refuse_if_foreign()
    with Cache.open(options.cache_dir) as cache:
        make_trial = TrialMaker(sweep, cache)
        shared = [cache.root, *(found[0].location for files in make_trial.files.values() for found in files.values())]
        with hold(folder.private):
            with open_engine(options, shared=shared) as engine:
                _build_shared_stages(sweep, make_trial, engine, cache)
                search = Search(sweep, folder, make_trial)
                if not search.is_finished():
                    _run_trials(sweep, search, engine, cache)
            evaluations = distinct(search.evaluations)
            ranking = Ranking.of(sweep, evaluations)
            _write(out, sweep, evaluations, ranking)
    results = [result for one in evaluations for result in one.results.values()]
    errors = list(dict.fromkeys(result.error for result in results if result.error))
    statuses = dict(Counter(str(result.status) for result in results))
    return SweepResult(ranking, statuses, errors, round(time.monotonic() - started, 1))


def _build_shared_stages(sweep: Sweep, make_trial: TrialMaker, engine: Engine, cache: Cache) -> None:
    """With the whole cluster. Left to the trials, one would build each on its own core while the others waited."""
    for (point, space), data in product(zip(sweep.first_points(), sweep.spaces(), strict=True), sweep.data):
        varied = [key for key, values in space.items() if isinstance(values, Range) or len(values) > 1]
        if any(key.startswith(_BEFORE_THE_GRAPH) for key in varied):
            continue
        try:
            trial = make_trial(point, data, sweep.seeds[0], engine)
            settings = trial.settings
            if settings.fine_tunes or trial.corpus.rows("train") > _FEW_TEXTS:
                build_upstream(Run(engine, cache, settings, trial.corpus))
        except TemporaryError:
            raise
        except DocsieveError as error:  # The trials that need this stage will fail, and the others may not.
            log.warning("%s", error)


def _run_trials(sweep: Sweep, search: Search, engine: Engine, cache: Cache) -> None:
    run = partial(run_trial, cache)
    if isinstance(engine, RayOnDemand):
        done, points = search.progress
        cluster, trials = engine.started, (points - done) * len(sweep.data) * len(sweep.seeds)
        with progress("Running trials") as report:
            cluster.tune(search, run, sweep.asha, trials, report)
        return
    if sweep.stops_early:
        log.info("ASHA is part of Ray Tune, so with --engine local every trial runs to its end")
    with progress("Running trials") as report:
        while trial := search.take():
            with _without_stage_logs():
                result = run(trial, lambda epochs, brier: None)
            search.record(trial, result)
            report(*search.progress)


@contextmanager
def _without_stage_logs() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


def _write(out: Location, sweep: Sweep, evaluations: list[Evaluation], ranking: Ranking) -> None:
    from docsieve.report.sweep_page import render_sweep_page

    def write_best(file: Location, ranked: list[Standing]) -> None:
        if ranked:
            heading = f"# Validation {sweep.metric}: {ranked[0].validation[sweep.metric]}%\n"
            config = yaml.safe_dump(sweep.config(ranked[0].point, sweep.seeds[0]), allow_unicode=True)
            file.write_bytes((heading + config).encode())

    (out / "trials.parquet").write_table(trials_table(sweep, evaluations))
    for earlier in ("best.yaml", "best"):
        (out / earlier).remove()
    write_best(out / "best.yaml", ranking.overall)
    for name, ranked in ranking.by_data.items():
        write_best(out / "best" / f"{quote(name, safe='')}.yaml", ranked)
    (out / "report.html").write_bytes(render_sweep_page(sweep, evaluations, ranking).encode())
