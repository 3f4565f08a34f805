"""`docsieve train --mlflow`: a training as a run in MLflow, wherever MLflow's own environment variables point."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from unittest.mock import patch

from docsieve.classifier.versions import PROVENANCE_FILE, check_replaceable, read_history
from docsieve.config.run import RunOptions
from docsieve.config.settings import Settings
from docsieve.corpus.training_data import TrainingData
from docsieve.errors import DocsieveError, TemporaryError, without_credentials
from docsieve.evaluation.training_result import TrainingResult
from docsieve.progress import log
from docsieve.store.location import Location
from docsieve.workflows.provenance import flat_settings
from docsieve.workflows.train import train

_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # Standard output is for the result.
}
_RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"


def train_tracked(data: TrainingData, out: Location, settings: Settings, options: RunOptions) -> TrainingResult:
    """`train`, with its settings, metrics and report logged. A store that cannot take them fails before it begins."""
    if not find_spec("mlflow"):
        raise DocsieveError("--mlflow needs MLflow's client. Install docsieve with it: pip install '.[mlflow]'")
    check_replaceable(out)
    with patch.dict(os.environ, _ENVIRONMENT), _run(out, settings):
        result = train(data, out, settings, options)
        try:
            _log_result(out, result)
        except Exception as error:  # Each of MLflow's stores has errors of its own.
            raise TemporaryError(
                f"The model is saved in {out}, but MLflow did not take its scores: {error} "
                "Run the same command again; its stages are cached."
            ) from error
        return result


@contextmanager
def _run(out: Location, settings: Settings) -> Iterator[None]:
    """Inside the caller's own run, if there is one."""
    import mlflow

    run, status = None, "FAILED"
    try:
        try:
            # By default the client retries for four minutes. That is worth it after the training, and not before.
            with patch.dict(os.environ, {_RETRIES: os.environ.get(_RETRIES, "1")}):
                run = mlflow.start_run(run_name=out.name, nested=mlflow.active_run() is not None)
                mlflow.log_params(flat_settings(settings))
                mlflow.log_dict(flat_settings(settings), "settings.json")  # Files go to another store than numbers do.
        except Exception as error:
            raise DocsieveError(
                f"Cannot log to MLflow at {mlflow.get_tracking_uri()}: {error} Check MLFLOW_TRACKING_URI."
            ) from error
        log.info("Logging to MLflow run %s at %s", run.info.run_id, without_credentials(mlflow.get_tracking_uri()))
        yield
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        if run:
            with suppress(mlflow.MlflowException):  # It must not hide what went wrong first.
                mlflow.end_run(status)


def _log_result(out: Location, result: TrainingResult) -> None:
    import mlflow

    numbers = {"seconds": result.seconds} | {f"{split}_rows": float(count) for split, count in result.rows.items()}
    for split, metrics in (("validation", result.validation), ("test", result.test)):
        if metrics:
            numbers |= {f"{split}_{name}": getattr(metrics, name) for name in ("accuracy", "micro_f1", "macro_f1")}
            numbers |= {f"{split}_calibration_error": metrics.calibration.error} if metrics.calibration else {}
    mlflow.log_metrics(numbers)
    mlflow.set_tags({"docsieve.model_id": result.model_id, "docsieve.model": str(out)})
    if version := read_history(out).find(result.model_id):  # By its id, as another training may have gone live since.
        mlflow.set_tag("docsieve.command", (version.read(PROVENANCE_FILE) or {}).get("command", ""))
        for name, content in version.beside().items():
            mlflow.log_text(content.decode(), name)
