"""`docsieve tune` in this process. tests/cluster runs it on Ray Tune."""

import json
from collections import Counter

import pyarrow.parquet as pq
import pytest
import yaml

import toy
from docsieve.cli import main
from docsieve.config.sweep import load_sweep
from docsieve.store.cache import Cache
from docsieve.sweeps.inputs import TrialMaker
from docsieve.sweeps.trial_run import run_trial


@pytest.fixture
def tune(tmp_path, corpus, encoder, cache, capsys):
    def run(out="out", cache=cache, **content):
        settings = toy.settings(encoder, gnn__epochs=4).model_dump(mode="json", exclude_defaults=True)
        (tmp_path / "sweep.yaml").write_text(yaml.safe_dump({"data": str(corpus), "settings": settings} | content))
        flags = ["--out", str(tmp_path / out), "--cache-dir", str(cache), "--engine", "local", "--json"]
        status = main(["tune", str(tmp_path / "sweep.yaml"), *flags])
        return status, json.loads(capsys.readouterr().out or "null")

    return run


def stages(cache):
    return Counter(entry.stage for entry in Cache.at(str(cache)).entries() if entry.finished)


@pytest.mark.slow
def test_trials_share_one_encoder_and_train_reproduces_the_best(tune, tmp_path, corpus, capsys):
    cache, space = tmp_path / "cache", {"model": "pasig-s", "gnn.k1": [1, 4], "gnn.k2": [1, 4]}
    status, result = tune(cache=cache, space=space, seeds=[3, 4])
    trials = pq.read_table(tmp_path / "out/trials.parquet").to_pylist()
    assert (status, len(trials)) == (0, 8)
    assert not [column for column in trials[0] if column.startswith("test")]
    built = stages(cache)
    assert (built["fine-tuning"], built["text-vectors"], built["network"]) == (1, 1, 8)
    assert "gnn.k1 by gnn.k2" in (tmp_path / "out/report.html").read_text()

    flags = ["--config", str(tmp_path / "out/best.yaml"), "--cache-dir", str(cache), "--engine", "local", "--json"]
    assert main(["train", str(corpus), "--out", str(tmp_path / "model"), *flags]) == 0
    best = result["ranking"]["overall"][0]["point"]["values"]
    (row,) = (row for row in trials if row["seed"] == 3 and best.items() <= row.items())
    assert json.loads(capsys.readouterr().out)["validation"]["accuracy"] == row["validation_accuracy"]
    assert stages(cache)["network"] == 8


@pytest.mark.slow
def test_a_study_reports_test_scores_and_chooses_nothing_by_them(tune, tmp_path):
    wrong = [{**row, "label": "login"} for row in toy.rows(90, seed=2)]
    found = []
    for name, test in (("right", toy.rows(90, seed=1)), ("wrong", wrong)):
        data = toy.write_corpus(tmp_path / name, train=toy.rows(300), test=test)
        _, result = tune(out=f"{name}-out", data={"toy": str(data)}, space={"gnn.depth": [1, 2, 3]}, study=True)
        ranked = result["ranking"]["overall"]
        found.append(([(one["point"], one["validation"]) for one in ranked], ranked[0]["test"]["accuracy"]["mean"]))
    assert found[0][0] == found[1][0]
    assert found[0][1] > 0.9 > 0.5 > found[1][1]


def test_failed_trials_are_reported_and_the_rest_are_ranked(tune, tmp_path, corpus):
    name = "<script>$x^$/../a"
    spaces = [{"gnn.learning_rate": [0.01, 0.03, 1e30]}, {"words.vectors": str(tmp_path / "<b>missing")}]
    status, result = tune(data={name: str(corpus)}, space=spaces)
    assert (status, result["trials"]) == (3, {"finished": 2, "failed": 2})
    page = (tmp_path / "out/report.html").read_text()
    assert "Training diverged" in page and "&lt;b&gt;missing" in page and "<script>" not in page
    assert len(list((tmp_path / "out/best").iterdir())) == 1


@pytest.mark.slow
def test_optuna_searches_both_kinds_of_model(tune, tmp_path):
    spaces = [
        {"gnn.learning_rate": {"low": "1e-3", "high": 0.1, "log": True}, "gnn.hidden": {"low": 4, "high": 32}},
        {"model": "iigat", "iigat": {"window": [2, 3], "epochs": 1, "min_steps": 0, "hidden": 8}},
    ]
    status, _ = tune(search="optuna", points=9, space=spaces)
    trials = pq.read_table(tmp_path / "out/trials.parquet")
    assert (status, set(trials["model"].to_pylist())) == (0, {"pasig", "iigat"})


@pytest.mark.slow
def test_a_stopped_trial_leaves_no_finished_network(tmp_path, corpus, encoder):
    cache = Cache.at(str(tmp_path))
    settings = {"encoder.name": str(encoder), "finetune.epochs": 3}
    sweep = load_sweep({"data": {"toy": str(corpus)}, "settings": settings, "space": {}})
    trial = TrialMaker(sweep, cache)(*sweep.first_points(), "toy", 0)

    def stop(epochs, brier):
        if epochs == 2:
            raise SystemExit(0)

    with pytest.raises(SystemExit):
        run_trial(cache, trial, stop)
    assert (stages(tmp_path)["fine-tuning"], stages(tmp_path)["network"]) == (1, 0)
    assert run_trial(cache, trial, lambda epochs, brier: None).epochs > 2


def test_a_folder_that_holds_something_else_is_left_alone(tune, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("mine")
    assert tune(space={})[0] == 2
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["mine"]
