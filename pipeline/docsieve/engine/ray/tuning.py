"""A sweep's trials on Ray Tune. Each is a plain function in a reused actor; nested trainers start slowly and hang."""

import os
import pickle
from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler
from ray.tune.search import Searcher

from docsieve.config.sweep import Asha
from docsieve.engine.ray.resources import NodeWatchdog, Workers
from docsieve.engine.ray.worker import limit_hardware
from docsieve.engine.trials import Result, RunTrial, Stoppable, TrialQueue
from docsieve.errors import DocsieveError
from docsieve.progress import Report
from docsieve.store.location import Location

_RESTARTS = 3
_NO_LAST_EPOCH = 1 << 30  # ASHA's max_t. Each trial ends at its own last epoch.


def run_trials[Trial: Stoppable](
    search: TrialQueue[Trial],
    run: RunTrial[Trial],
    asha: Asha,
    workers: Workers,
    most: int,
    watchdog: NodeWatchdog,
    scratch: Location,
    report: Report,
) -> None:
    """Tune's own files are scratch. `search` keeps the results, and is what resumes."""
    searcher = _Searcher(search, most)
    environment = {
        "TUNE_MAX_PENDING_TRIALS_PG": str(workers.count),  # Pending trials are what makes an autoscaler add nodes.
        "RAY_AIR_NEW_OUTPUT": "0",  # It prints a table on standard output, whatever the verbosity.
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_SIGINT_HANDLER": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    }
    with patch.dict(os.environ, environment):
        tune.run(  # Not `Tuner`, which pickles the searcher and the callbacks for a resume of its own.
            _trainable(run, workers),
            resources_per_trial=tune.PlacementGroupFactory([workers.each]),
            search_alg=searcher,
            scheduler=_AshaPerGroup(asha, searcher.trials),
            callbacks=[_ProgressAndWatchdog(search, watchdog, report)],
            num_samples=-1,
            reuse_actors=True,
            max_failures=_RESTARTS,
            raise_on_failed_trial=False,
            name=scratch.name,
            storage_path=scratch.parent.path,
            storage_filesystem=scratch.filesystem,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


def _trainable(run: RunTrial[Any], workers: Workers) -> Any:
    def trainable(config: dict[str, Any]) -> None:
        limit_hardware(workers.threads, workers.gpus)
        trial: Stoppable = pickle.loads(config["trial"].content)

        def watch(epochs: int, brier: float) -> None:
            if trial.may_stop:  # To stop the trial, Tune raises SystemExit from here.
                tune.report({"epochs": epochs, "brier": brier})

        try:
            result = run(trial, watch)
        except DocsieveError as error:
            result = Result("failed", error=str(error))
        tune.report({"outcome": result, "done": True})

    return trainable


class _OpaqueTrial:
    """A pickled trial, as Tune would deep-copy a plain one and spell it out in names and logs."""

    def __init__(self, trial: Stoppable) -> None:
        self.content = pickle.dumps(trial)


class _Searcher(Searcher):
    def __init__(self, search: TrialQueue[Any], most: int) -> None:
        super().__init__()
        self._search, self._most = search, most
        self.trials: dict[str, Stoppable] = {}

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if self._search.is_finished():
            return str(Searcher.FINISHED)
        if len(self.trials) >= self._most or not (trial := self._search.take()):
            return None
        self.trials[trial_id] = trial
        return {"trial": _OpaqueTrial(trial)}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if error or not result:
            outcome = Result("failed", error=f"Its worker died {_RESTARTS + 1} times, most likely for lack of memory.")
        else:
            outcome = result.get("outcome") or Result("stopped", brier=result["brier"], epochs=result["epochs"])
        self._search.record(self.trials.pop(trial_id), outcome)

    def save(self, checkpoint_path: str) -> None:
        """Nothing to save."""


class _AshaPerGroup(FIFOScheduler):
    """One ASHA for each group of trials that can be compared."""

    def __init__(self, asha: Asha, trials: dict[str, Stoppable]) -> None:
        super().__init__()
        self._trials = trials
        new = partial(ASHAScheduler, "epochs", "brier", "min", _NO_LAST_EPOCH, asha.grace, asha.reduction)
        self._schedulers: dict[Hashable, ASHAScheduler] = defaultdict(new)

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._scheduler(trial).on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        return str(self._scheduler(trial).on_trial_result(tune_controller, trial, result))

    def _scheduler(self, trial: Any) -> ASHAScheduler:
        return self._schedulers[self._trials[trial.trial_id].group]


class _ProgressAndWatchdog(tune.Callback):
    def __init__(self, search: TrialQueue[Any], watchdog: NodeWatchdog, report: Report) -> None:
        self._search, self._watchdog, self._report = search, watchdog, report

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        self._report(*self._search.progress)
        self._watchdog.check()
