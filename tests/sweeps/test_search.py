"""The order of trials and the ranking, with scores that the tests make up."""

import random

import pytest

from docsieve.config.sweep import load_sweep
from docsieve.corpus.labels import Labelling
from docsieve.corpus.shards import Corpus
from docsieve.engine.trials import Result
from docsieve.store.location import Location
from docsieve.sweeps.folder import SweepFolder
from docsieve.sweeps.ranking import SCORES, Ranking
from docsieve.sweeps.search import Search
from docsieve.sweeps.trials import Trial

DEPTHS = {"data": ["a", "b"], "space": {"gnn.depth": [1, 2, 3]}, "seeds": [0, 1]}
RATES = {"data": ["a", "b"], "search": "optuna", "space": {"gnn.dropout": {"low": 0, "high": 0.9}}, "seeds": [0, 1]}


def finished(validation, test=0.0):
    return Result("finished", dict.fromkeys(SCORES, validation), dict.fromkeys(SCORES, test), brier=0.5)


def drive(content, folder, outcome, stop_after=None):
    """Three trials at a time, which end in any order. Returns the search, and the trials that ended."""
    sweep, draw = load_sweep(content), random.Random(0)

    def make_trial(point, data, seed):
        corpus = Corpus((data,), dict.fromkeys(("train", "validation", "test"), ()), {}, (), Labelling(), True)
        return Trial(data, corpus, sweep.settings_at(point, seed), sweep.study)

    search, running, ended = Search(sweep, SweepFolder(Location.of(folder)), make_trial), [], []
    while not search.is_finished() and len(ended) != stop_after:
        while len(running) < 3 and (trial := search.take()):
            running.append(trial)
        ended.append(running.pop(draw.randrange(len(running))))
        search.record(ended[-1], outcome(ended[-1]))
    return search, ended


def test_points_are_ranked_on_validation_for_each_data_set_and_across_them(tmp_path):
    validation = {"a": [0.9, 0.8, 0.1], "b": [0.1, 0.8, 0.9]}

    def outcome(trial):
        score = validation[trial.data][trial.settings.gnn.depth - 1] + trial.settings.seed / 50
        return finished(score, test=1 - score)

    search, _ = drive(DEPTHS | {"study": True}, tmp_path, outcome)
    ranking = Ranking.of(load_sweep(DEPTHS), search.evaluations)
    best = [ranked[0] for ranked in (ranking.by_data["a"], ranking.overall, ranking.by_data["b"])]
    assert [one.point.values["gnn.depth"] for one in best] == [1, 2, 3]
    assert str(best[1].validation["accuracy"]) == "81.00 ± 1.41"
    assert best[1].test["accuracy"].mean == pytest.approx(0.19)


def test_a_point_with_a_failed_trial_is_not_ranked_on_its_luckier_ones(tmp_path):
    def outcome(trial):
        fails = (trial.data, trial.settings.gnn.depth, trial.settings.seed) == ("b", 3, 1)
        return Result("failed", error="diverged") if fails else finished(trial.settings.gnn.depth / 10)

    ranking = Ranking.of(load_sweep(DEPTHS), drive(DEPTHS, tmp_path, outcome)[0].evaluations)
    assert [len(ranked) for ranked in (ranking.by_data["a"], ranking.by_data["b"], ranking.overall)] == [3, 2, 2]
    _, again = drive(DEPTHS, tmp_path, outcome)
    assert len(again) == 1


@pytest.mark.parametrize("content", [DEPTHS, RATES | {"points": 6}], ids=["grid", "optuna"])
def test_a_killed_sweep_repeats_no_finished_trial(content, tmp_path):
    killed, before = drive(content, tmp_path, lambda trial: finished(0.5), stop_after=5)
    search, after = drive(content, tmp_path, lambda trial: finished(0.5))
    keys = [trial.key for trial in before + after]
    assert len(set(keys)) == len(keys) == 4 * search.progress[1]
    assert [one.point for one in killed.evaluations] == [one.point for one in search.evaluations][
        : len(killed.evaluations)
    ]


def test_changed_settings_do_not_reuse_old_results(tmp_path):
    drive(DEPTHS, tmp_path, lambda trial: finished(0.5))
    assert len(drive(DEPTHS | {"settings": {"gnn.hidden": 7}}, tmp_path, lambda trial: finished(0.5))[1]) == 12


def test_a_point_that_survives_on_one_data_set_is_completed_on_all(tmp_path):
    def outcome(trial):
        behind = trial.data == "b" or trial.settings.gnn.dropout > 0.6
        return Result("stopped", epochs=2) if trial.may_stop and behind else finished(0.5)

    search, _ = drive(RATES | {"points": 9}, tmp_path, outcome)
    found = {
        (one.point.values["gnn.dropout"] > 0.6, *(result.status for result in one.results.values()))
        for one in search.evaluations
    }
    assert found == {(True, "stopped", "stopped"), (False, *["finished"] * 4)}


def test_optuna_moves_towards_the_best_value(tmp_path):
    search, _ = drive(RATES | {"points": 40}, tmp_path, lambda trial: finished(-abs(trial.settings.gnn.dropout - 0.2)))
    misses = [abs(one.point.values["gnn.dropout"] - 0.2) for one in search.evaluations]
    assert sum(misses[-10:]) < sum(misses[:10]) / 2
