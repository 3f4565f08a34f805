import json
import os
import socket
from unittest.mock import Mock

import pytest

import toy
from docsieve import DocsieveError
from docsieve.cli import main
from docsieve.config.run import RunOptions
from docsieve.corpus.training_data import TrainingData
from docsieve.store.location import Location
from docsieve.workflows import tracking


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A local store keeps its files in the working directory.
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "tickets")


@pytest.mark.slow
def test_a_training_is_logged_to_a_real_store_and_a_failed_one_is_marked(
    corpus, encoder, cache, tmp_path, monkeypatch, capsys
):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    (tmp_path / "settings.yaml").write_text(toy.settings(encoder).model_dump_json())
    flags = ["--out=model", "--config=settings.yaml", f"--cache-dir={cache}", "--engine=local", "--mlflow", "--json"]
    assert main(["train", str(corpus), *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    assert main(["train", "missing.csv", *flags]) == 2

    failed, run = mlflow.search_runs(experiment_names=["tickets"], output_format="list")
    assert (failed.info.status, run.info.status) == ("FAILED", "FINISHED")
    assert run.data.params["encoder.name"] == str(encoder)
    assert run.data.metrics["test_accuracy"] == result["test"]["accuracy"]
    assert run.data.tags["docsieve.model_id"] == result["model_id"]
    report = mlflow.artifacts.load_text(f"{run.info.artifact_uri}/report.html")
    assert report == (tmp_path / "model/report.html").read_text()


def test_a_store_that_is_down_fails_before_the_training_and_telemetry_is_off(encoder, tmp_path, monkeypatch):
    import mlflow

    start_run, telemetry_off = mlflow.start_run, []

    def spy(**options):
        telemetry_off.append(os.environ.get("MLFLOW_DISABLE_TELEMETRY"))
        return start_run(**options)

    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    monkeypatch.setattr(mlflow, "start_run", spy)
    monkeypatch.setattr(tracking, "train", train := Mock())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:SECRET@127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(DocsieveError, match="Cannot log to MLflow") as raised:
            tracking.train_tracked(TrainingData(), Location.of(tmp_path / "model"), toy.settings(encoder), RunOptions())
    assert "SECRET" not in str(raised.value)
    assert (train.called, telemetry_off) == (False, ["true"])
