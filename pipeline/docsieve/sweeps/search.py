"""Hands out a sweep's trials, one at a time, and takes their results in any order."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from docsieve.config.sweep import Point, Sweep
from docsieve.engine.trials import Result
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.sweeps.choosers import Grid, Optuna
from docsieve.sweeps.folder import SweepFolder
from docsieve.sweeps.ranking import Evaluation, summarise
from docsieve.sweeps.trials import Trial


class Search:
    """With early stopping, a point's first seed goes first, on every data set, and those trials may be stopped.

    A point that is stopped on all of them is dropped. Any other is then completed, on every data set and seed, so that
    the ranking compares like with like.
    """

    def __init__(self, sweep: Sweep, folder: SweepFolder, make_trial: Callable[[Point, str, int], Trial]) -> None:
        self._sweep, self._folder, self._make_trial = sweep, folder, make_trial
        self._chooser = Grid(sweep) if sweep.search == "grid" else Optuna(sweep, folder)
        self.evaluations: list[Evaluation] = []
        self._open: dict[int, dict[tuple[str, int], Trial]] = {}
        self._results: dict[str, Result | None] = {}
        self.running: set[str] = set()

    @property
    def progress(self) -> tuple[int, int]:
        """Points done, and all points."""
        return len(self.evaluations) - len(self._open), self._chooser.total

    def is_finished(self) -> bool:
        return not self.running and self._upcoming() is None

    def take(self) -> Trial | None:
        """The next trial to run. None when the rest are running, or depend on some that are."""
        if trial := self._upcoming():
            self.running.add(trial.key)
        return trial

    def record(self, trial: Trial, result: Result) -> None:
        self.running.remove(trial.key)
        self._results[trial.key] = result
        self._folder.keep_result(trial, result)
        if result.error:
            log.warning("A trial on %s failed: %s", trial.data, result.error)

    def _upcoming(self) -> Trial | None:
        while True:
            for number, trials in list(self._open.items()):
                if not (wanted := self._wanted(trials)):
                    self._close(number)
                elif free := [trial for trial in wanted if trial.key not in self.running]:
                    return free[0]
            if len(self.evaluations) == self._chooser.total:
                return None
            self._add(self._chooser.ask(len(self.evaluations)))

    def _add(self, point: Point) -> None:
        evaluation, trials = Evaluation(point, {}), {}
        for seed, data in product(self._sweep.seeds, self._sweep.data):
            try:
                trials[data, seed] = trial = self._make_trial(point, data, seed)
            except DocsieveError as error:
                evaluation.results[data, seed] = Result("failed", error=str(error))
                continue
            if trial.key not in self._results:
                self._results[trial.key] = self._folder.result(trial)
        self._open[len(self.evaluations)] = trials
        self.evaluations.append(evaluation)

    def _wanted(self, trials: dict[tuple[str, int], Trial]) -> list[Trial]:
        if self._sweep.stops_early:
            first = [trial for (_, seed), trial in trials.items() if seed == self._sweep.seeds[0]]
            if untried := [replace(trial, may_stop=True) for trial in first if not self._status(trial)]:
                return untried
            if not any(self._status(trial) == "finished" for trial in first):
                return []
        return [trial for trial in trials.values() if self._status(trial) in (None, "stopped")]

    def _status(self, trial: Trial) -> str | None:
        result = self._results[trial.key]
        return result.status if result else None

    def _close(self, number: int) -> None:
        evaluation = self.evaluations[number]
        for place, trial in self._open.pop(number).items():
            if result := self._results[trial.key]:
                evaluation.results[place] = result
        standing = summarise(self._sweep, evaluation, list(self._sweep.data))
        self._chooser.tell(number, standing.validation[self._sweep.metric].mean if standing else None)
