import json
import shutil

import pyarrow as pa
import pytest

import toy
from docsieve import Classifier
from docsieve.cli import main
from docsieve.evaluation.metrics import ScoredPredictions
from docsieve.workflows.promote import collapsed_classes
from pages import said


def metrics(**classes):
    """For each class, how many of its texts are found and how many it has."""
    truth = [[label] for label, (_, texts) in classes.items() for _ in range(texts)]
    given = [label if at < found else "other" for label, (found, texts) in classes.items() for at in range(texts)]
    return ScoredPredictions(truth, pa.table({"label": given}), list(classes)).metrics()


def test_a_class_that_collapses_is_named_even_when_the_total_rises():
    before = metrics(large=(500, 1000), gone=(9, 10), fallen=(95, 100), noisy=(9, 10), tiny=(2, 2), dented=(950, 1000))
    after = metrics(large=(900, 1000), gone=(0, 10), fallen=(65, 100), noisy=(6, 10), tiny=(0, 2), dented=(850, 1000))
    assert after.accuracy > before.accuracy
    found = [(one.label, one.recall_before, one.recall_after) for one in collapsed_classes(before, after)]
    assert found == [("gone", 0.9, 0.0), ("fallen", 0.95, 0.65)]


@pytest.fixture
def live(worse_model, tmp_path):
    return shutil.copytree(worse_model, tmp_path / "live")


def promote(new, live, test):
    return main(["promote", str(new), str(live), "--test", str(test), "--json"])


def test_a_promoted_model_keeps_its_files_and_promoting_it_again_changes_nothing(model, live, corpus, capsys):
    for promoted in (True, False):
        assert promote(model, live, corpus) == 0
        assert json.loads(capsys.readouterr().out)["promoted"] == promoted
    for name in ("config.json", "metrics.json", "provenance.json"):
        assert (live / name).read_bytes() == (model / name).read_bytes()
    assert Classifier.load(live).predict(["late parcel"]) == Classifier.load(model).predict(["late parcel"])


def test_a_promoted_models_page_compares_it_with_the_one_that_it_replaced(model, live, corpus, capsys):
    promote(model, live, corpus)
    found = json.loads(capsys.readouterr().out)
    own, promoted = ((folder / "report.html").read_text() for folder in (model, live))
    ours, theirs = found["scores"], found["against"]["other"]
    assert said(promoted, "changed") == (
        f"Since the last model. This one took over from model {found['previous']}. On the same {ours['texts']} texts, "
        f"which were new to both, it was right {ours['accuracy']:.1%} of the time, and that model "
        f"{theirs['accuracy']:.1%}. That is more than chance."
    )
    assert "no earlier model" in said(own, "changed")
    assert own.partition("What to do next")[2] == promoted.partition("What to do next")[2]


@pytest.mark.parametrize("rows", [toy.rows(300), toy.rows(5, seed=8)], ids=["its training rows", "five rows"])
def test_without_a_verdict_even_a_better_model_is_refused(rows, model, live, worse_model, tmp_path):
    test = toy.write_corpus(tmp_path / "data", checked=rows) / "checked.parquet"
    assert promote(model, live, test) in (1, 2)
    assert (live / "config.json").read_bytes() == (worse_model / "config.json").read_bytes()


def test_a_mistyped_live_folder_is_not_a_successful_promotion(model, corpus, tmp_path, capsys):
    assert promote(model, tmp_path / "lvie", corpus) == 2
    assert "no model at" in capsys.readouterr().err
    assert not (tmp_path / "lvie").exists()
