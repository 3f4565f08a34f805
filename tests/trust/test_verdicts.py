from pathlib import Path

import numpy as np
import pytest

import toy
from docsieve import DocsieveError
from docsieve.config.run import RunOptions
from docsieve.corpus.label_map import joint_label_map
from docsieve.corpus.training_data import TrainingData
from docsieve.evaluation.verdict import Side, reason_to_withhold
from docsieve.store.location import Location
from docsieve.workflows import evaluate as workflow
from docsieve.workflows.train import train
from labelled import write_csv

NEW = toy.rows(90, seed=1)
OLD_MODEL = Path(__file__).parents[1] / "stored/format-3/pasig"


def merged(rows):
    return [row | {"label": "billing"} if row["label"] == "login" else row for row in rows]


@pytest.fixture(scope="module")
def merging(tmp_path_factory, corpus, encoder, cache):
    """Two models in which login is part of billing: one through a label map, and one by editing the data."""
    folder, options = tmp_path_factory.mktemp("merging"), RunOptions(engine="local", cache_dir=str(cache))
    label_map = Location.of(write_csv(folder / "map.csv", {"from": ["login"], "to": ["billing"]}))
    data = TrainingData((Location.of(corpus),), label_map=label_map)
    train(data, Location.of(folder / "mapped"), toy.settings(encoder), options)
    edited = toy.write_corpus(folder / "data", train=merged(toy.rows(300)), test=merged(NEW))
    toy.train(edited, folder / "edited", encoder, cache)
    return folder


@pytest.fixture
def evaluate(tmp_path):
    def run(model, rows, against=None):
        labelled = Location.of(write_csv(tmp_path / "rows.csv", rows))
        options = RunOptions(engine="local")
        return workflow.evaluate(Location.of(model), labelled, {}, options, against=against and Location.of(against))

    return run


def test_rows_that_a_model_was_trained_on_are_left_out_and_counted(evaluate, model):
    found = evaluate(model, NEW + toy.rows(300))
    assert (found.metrics.texts, found.left_out) == (90, {"this model was trained on it": 300})
    assert evaluate(OLD_MODEL, NEW + toy.rows(40), model).left_out == {"the other was trained on it": 40}
    with pytest.raises(DocsieveError, match="No row is left to score"):
        evaluate(model, toy.rows(300))


@pytest.mark.parametrize("rows", [NEW, merged(NEW)])
def test_models_are_compared_through_a_label_map_in_either_direction(rows, evaluate, model, merging):
    for ours, theirs in [(merging / "mapped", model), (model, merging / "mapped")]:
        found = evaluate(ours, rows, theirs)
        assert (found.against.withheld, found.against.significant, found.metrics.texts) == (None, False, 90)
        assert min(found.metrics.accuracy, found.against.other.accuracy) > 0.9
    assert evaluate(merging / "mapped", rows).metrics.accuracy > 0.9


def test_classes_that_were_merged_without_a_map_win_nobody_a_verdict(evaluate, model, merging):
    edited = merging / "edited"
    assert 'answers "login"' in evaluate(edited, merged(NEW), model).against.withheld
    assert 'answers "login"' in evaluate(model, merged(NEW), edited).against.withheld
    assert 'lacks the classes "login"' in evaluate(edited, NEW, model).against.withheld
    found, logins = evaluate(model, NEW, edited), sum(row["label"] == "login" for row in NEW)
    assert (found.against.significant, found.left_out) == (False, {"the other model lacks its class": logins})
    assert found.against.right_in_new_classes > 0.9 * logins


def test_an_older_map_and_a_newer_one_give_one_naming():
    rename = joint_label_map([{"billing": "money", "fees": "money"}, {"bills": "Billing"}], ["money", "login"])
    assert rename.each([["bills"], ["billing", "fees"], ["login"]]) == [["money"], ["money"], ["login"]]


def side(name, wrong, rows=100, **changes):
    return Side(name, [["b"]] * wrong + [["a"]] * (rows - wrong), np.arange(rows) >= wrong, ["a", "b"], **changes)


def test_a_model_without_fingerprints_may_lose_and_may_not_win():
    truth = [["a"]] * 100
    assert reason_to_withhold(truth, side("new", 5), side("old", 30, training_unknown=True)) is None
    assert "old has no record" in reason_to_withhold(truth, side("new", 30), side("old", 5, training_unknown=True))


def test_a_handful_of_rows_gives_no_verdict():
    assert "Only 9 rows" in reason_to_withhold([["a"]] * 9, side("new", 1, rows=9), side("old", 2, rows=9))
