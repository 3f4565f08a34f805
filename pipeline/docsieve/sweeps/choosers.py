"""Where a sweep's points come from: a grid, or Optuna."""

import warnings
from typing import Any

from docsieve.config.sweep import Point, Range, Sweep
from docsieve.store.digests import digest
from docsieve.sweeps.folder import SweepFolder


class Grid:
    def __init__(self, sweep: Sweep) -> None:
        self._points = list(sweep.grid())
        self.total = len(self._points)

    def ask(self, number: int) -> Point:
        return self._points[number]

    def tell(self, number: int, score: float | None) -> None:
        """A grid learns nothing."""


class Optuna:
    """Suggests points with a tree-structured Parzen estimator. A resumed sweep first repeats its earlier points."""

    def __init__(self, sweep: Sweep, folder: SweepFolder) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.total = sweep.points
        self._sweep, self._folder = sweep, folder
        self._spaces, self._firsts = sweep.spaces(), sweep.first_points()
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(
                seed=sweep.seeds[0], n_startup_trials=min(max(sweep.points // 3, 2), 10), constant_liar=True
            )
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._name = digest([sweep.settings, sweep.space, list(sweep.data), sweep.metric])
        self._suggestions = folder.suggestions(self._name)
        for earlier in self._suggestions:
            self._study.enqueue_trial(earlier)
        if self._suggestions:
            sampler.reseed_rng()  # Or it would draw the earlier points a second time.

    def ask(self, number: int) -> Point:
        trial = self._study.ask()
        space = trial.suggest_categorical("space", range(len(self._spaces)))
        values = {key: self._suggest(trial, space, key) for key in self._spaces[space]}
        if number == len(self._suggestions):
            self._suggestions.append(trial.params)
            self._folder.keep_suggestions(self._name, self._suggestions)
        return self._sweep.point(space, values)

    def tell(self, number: int, score: float | None) -> None:
        """No score means stopped or failed, which Optuna ranks below every point that has one."""
        from optuna.trial import TrialState

        self._study.tell(number, score, TrialState.PRUNED if score is None else TrialState.COMPLETE)

    def _suggest(self, trial: Any, space: int, key: str) -> Any:
        name, values = f"{space}:{key}", self._spaces[space][key]
        if not isinstance(values, Range):  # By position, since a value may be a list, which Optuna cannot hold.
            return values[trial.suggest_categorical(name, range(len(values)))]
        if isinstance(self._firsts[space].values[key], int):
            return trial.suggest_int(name, int(values.low), int(values.high), log=values.log)
        return trial.suggest_float(name, values.low, values.high, log=values.log)
