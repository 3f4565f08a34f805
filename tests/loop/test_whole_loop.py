"""The whole way round, by running the commands of docs/retraining.md."""

import csv
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import yaml

import toy
from docsieve import Classifier
from docsieve.cli import main

PAGE = Path(__file__).parents[2] / "docs/retraining.md"


def tickets(count, seed):
    """The toy texts, with billing split at random into two classes that no model can tell apart."""
    frame = pd.DataFrame(toy.rows(count, seed)).rename(columns={"text": "body", "label": "queue"})
    frame.loc[(frame.queue == "billing") & (frame.index % 2 == 0), "queue"] = "refunds"
    return frame


def write_inputs(encoder):
    """Returns the corrections: they mend the many logins that the training file calls shipping, and add new rows."""
    right = tickets(240, 10)
    wrong = right[(right.queue == "login") & (right.index % 3 > 0)]
    right.assign(queue=right.queue.mask(right.index.isin(wrong.index), "shipping")).to_csv("tickets.csv", index=False)
    tickets(150, 11).to_csv("checked.csv", index=False)
    Path("incoming").mkdir()
    (night := tickets(30, 12)).drop(columns="queue").to_csv("incoming/monday.csv", index=False)
    bulk = tickets(150, 13)
    bulk.loc[(bulk.queue == "shipping") & (bulk.index > 15), "queue"] = "billing"
    bulk.to_csv("bulk.csv", index=False)
    for name, content in re.findall(r"```\w+ (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        Path(name).write_text(content)
    quick = toy.settings(encoder).model_dump(exclude_unset=True)
    Path("settings.yaml").write_text(json.dumps(quick | yaml.safe_load(Path("settings.yaml").read_text())))
    return pd.concat([wrong, night[:5]])


def live_files():
    return {file: file.read_bytes() for file in Path("models/live").rglob("*") if file.is_file()}


@pytest.mark.slow
def test_train_classify_correct_merge_retrain_promote_refuse_and_roll_back(
    encoder, cache, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCSIEVE_CACHE", str(cache))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # So that no machine starts Ray for this.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    corrections = write_inputs(encoder)
    [script] = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()

    def run(command):
        """The page's next line, which must be that command. Returns what it prints."""
        line = lines.pop(0)
        words = shlex.split(line, comments=True)
        assert words[:2] == ["docsieve", command]
        capsys.readouterr()
        assert main(words[1:]) == line.endswith("# exits with 1")
        return capsys.readouterr()

    exec(script, notebook := {})
    first, first_scores = notebook["model"], notebook["scores"]
    assert (first.labels, first_scores.texts > 140) == (("billing", "login", "refunds", "shipping"), True)

    run("classify")
    run("export")
    with open("review.csv", encoding="utf-8-sig") as review:
        assert [row["model"] for row in csv.DictReader(review)] == [first.manifest.model_id] * 30

    corrections.to_csv("corrections.csv", index=False)
    assert str(len(corrections) - 5) in run("train").err
    second = Classifier.load("models/next")
    assert second.labels == ("billing", "login", "shipping")

    assert "better by more than noise" in run("promote").out
    assert Classifier.load("models/live").manifest.model_id == second.manifest.model_id
    # What began with the first model goes on with it.
    assert Classifier.load("models/live", expect_id=first.manifest.model_id).labels == first.labels
    assert first.evaluate(pd.read_csv("checked.csv")).accuracy == first_scores.accuracy

    run("train")
    before = live_files()
    assert re.search(r'"shipping" collapses', run("promote").out)
    assert live_files() == before

    listed = run("rollback").out
    assert re.search(rf"{second.manifest.model_id}.*\(live\)", listed)
    assert "--corrections" in listed and "merge.csv" in listed and "<data>" in listed
    run("rollback")
    assert Classifier.load("models/live").predict(["refund my card"]) == first.predict(["refund my card"])
    assert json.loads(Path("models/live/metrics.json").read_text())["model_id"] == first.manifest.model_id
    assert not lines
