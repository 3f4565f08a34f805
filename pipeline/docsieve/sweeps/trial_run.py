"""One trial, in this process: `train` without the saved model."""

import socket
import time
from typing import Any

from docsieve.cascade.trained_model import WHOLE, refit_ngrams, train_model
from docsieve.engine.local import LocalEngine
from docsieve.engine.trials import Result, Watch
from docsieve.errors import DocsieveError
from docsieve.evaluation.metrics import Metrics
from docsieve.evaluation.model_scores import held_out_scores, scores_on_test
from docsieve.models.ngrams.stages import fit_ngrams
from docsieve.store.cache import Cache
from docsieve.sweeps.trials import Trial
from docsieve.training.run import Run


def run_trial(cache: Cache, trial: Trial, watch: Watch) -> Result:
    """If `watch` raises, the network's cache entry stays unfinished."""
    try:
        return _train(Run(LocalEngine(), cache, trial.settings, trial.corpus), trial.tested, watch)
    except Exception as error:  # Whatever it is, the other trials go on.
        cause = str(error) if isinstance(error, DocsieveError) else f"{type(error).__name__}: {error}"
        return Result("failed", node=socket.gethostname(), error=cause)


def build_upstream(run: Run) -> None:
    """Every stage that does not need the network."""
    run.settings.family.module("training").prepare(run)
    if run.settings.uses_ngrams:
        fit_ngrams(run)


def _train(run: Run, tested: bool, watch: Watch) -> Result:
    from docsieve.training.loop import after_epoch

    started, epoch_seconds = time.monotonic(), []

    def on_epoch(epochs: int, brier: float, seconds: float) -> None:
        epoch_seconds.append(seconds)
        watch(epochs, brier)

    build_upstream(run)  # Unwatched: other trials share the encoder, so its fine-tuning is never stopped.
    token = after_epoch.set(on_epoch)
    try:
        model = train_model(run)
    finally:
        after_epoch.reset(token)
    file = model.parts.trained.histories.get("Graph network")
    history: dict[str, Any] = file.read_json() if file else {"epochs": [], "best_epoch": 0}
    return Result(
        "finished",
        validation=_scores(held_out_scores(model)),
        test=_scores(scores_on_test(model, refit_ngrams(model.parts)) if tested else {}),
        brier=history["epochs"][history["best_epoch"] - 1]["brier"] if history["epochs"] else None,
        epochs=len(history["epochs"]),
        seconds=time.monotonic() - started,
        training_seconds=float(sum(epoch_seconds)),
        node=socket.gethostname(),
    )


def _scores(scored: dict[str, Metrics]) -> dict[str, float]:
    if not scored:
        return {}
    metrics = scored[WHOLE]
    return {
        "accuracy": metrics.accuracy,
        "macro_f1": metrics.macro_f1,
        "network_accuracy": next(iter(scored.values())).accuracy,
    }
