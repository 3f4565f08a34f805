import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import toy
from docsieve.cli import main
from docsieve.commands.outcome import Outcome
from docsieve.config.loading import fields, parse_assignment, resolve
from docsieve.config.settings import Settings

ROOT = Path(__file__).parents[2]


def test_help_imports_nothing_heavy():
    found = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "docsieve", "--help"], capture_output=True, text=True
    )
    assert "classify" in found.stdout
    imported = {line.rpartition("|")[2].strip() for line in found.stderr.splitlines()}
    assert "docsieve.cli" in imported
    assert not imported & {"numpy", "pyarrow", "torch", "ray", "pydantic"}


def test_a_model_remembers_its_columns_from_train_to_evaluate(encoder, tmp_path, capsys):
    for seed, name in enumerate(["tickets.csv", "later.csv"]):
        rows = pd.DataFrame(toy.rows(150, seed)).rename(columns={"text": "body", "label": "queue"})
        rows.assign(subject="help").to_csv(tmp_path / name, sep=";", index=False)
    (tmp_path / "settings.yaml").write_text("gnn:\n  epochs: 3\n  depth: 3\nfinetune.learning_rate: 1e-4\n")
    data, model, common = (
        str(tmp_path / "tickets.csv"),
        str(tmp_path / "model"),
        ["--cache-dir", str(tmp_path / "cache")],
    )
    columns = ["--text-column", "subject", "--text-column", "body", "--label-column", "queue"]
    chosen = ["--preset", "fast", "--config", str(tmp_path / "settings.yaml"), "--set", "gnn.depth=1"]
    assert (
        main(
            ["train", data, "--out", model, "--encoder", str(encoder), "--engine", "local", *columns, *chosen, *common]
        )
        == 0
    )
    assert "macro-F1" in capsys.readouterr().out
    settings = json.loads(Path(model, "config.json").read_text())["settings"]
    assert (settings["gnn"]["epochs"], settings["gnn"]["depth"], settings["finetune"]["enabled"]) == (3, 1, False)

    assert main(["evaluate", model, str(tmp_path / "later.csv"), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["texts"] == 150
    assert scores["accuracy"] > 0.9

    (tmp_path / "cache/mine.txt").write_text("not an entry")
    for prune, emptied in [("1", False), ("0", True)]:
        assert main(["cache", "--prune", prune, "--json", *common]) == 0
        assert (json.loads(capsys.readouterr().out)["entries"] == []) == emptied
    assert (tmp_path / "cache/mine.txt").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "gnn.dept=3"], "Did you mean gnn.depth"),
        (["--set", "k1=3"], "Did you mean gnn.k1"),
        (["--set", "gnn.dropout=2"], "gnn.dropout cannot be '2'"),
        (["--set", "gnn.depth"], "KEY=VALUE"),
        (["--config", "absent.yaml"], "Cannot read"),
        (["--text-column", "body"], 'No column "body"'),
        (["--label-column", "id"], "different value"),
        (["--encoder", "./absent"], "not a folder"),
        (["--max-workers", "0"], "max_workers cannot be 0"),
        (["--out", ""], "empty string"),
        (["--out", "/proc/model"], "/proc/model"),
    ],
)
def test_a_mistake_gets_one_message_before_ray_starts(flags, message, corpus, encoder, cache, tmp_path, capsys):
    usual = ["--out", str(tmp_path / "model"), "--encoder", str(encoder), "--cache-dir", str(cache)]
    assert main(["train", str(corpus), *usual, *flags]) == 2
    printed = capsys.readouterr()
    assert message in printed.err.splitlines()[-1]
    assert not printed.out
    assert "Traceback" not in printed.err
    assert "Ray" not in printed.err


def test_a_result_is_printed_whatever_the_encoding_of_standard_output(monkeypatch):
    monkeypatch.setattr("docsieve.commands.cache.run", lambda args: Outcome({}, [["café"]]))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["cache"]) == 0
    assert sys.stdout.buffer.getvalue() == b"caf\\xe9\n"


@pytest.mark.parametrize("command", ["train data --out model", "tune sweep.yaml --out sweep", "inspect data", "cache"])
def test_the_small_install_says_what_to_install(command, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr("docsieve.commands.cache.run", lambda args: __import__("torch"))
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs the full install" in line


def test_set_keeps_text_that_looks_like_another_type():
    settings = resolve(
        *map(parse_assignment, ["data.label_column=no", "data.text_columns=[2024, b]", "gnn.patience=null"])
    )
    assert (settings.data.label_column, settings.data.text_columns, settings.gnn.patience) == (
        "no",
        ("2024", "b"),
        None,
    )


def test_the_docs_list_every_setting():
    page = (ROOT / "docs/settings.md").read_text()
    assert [key for key, _ in fields(Settings) if f"`{key}`" not in page] == []
