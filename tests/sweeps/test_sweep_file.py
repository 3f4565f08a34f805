from pathlib import Path

import pytest

from docsieve.config.loading import read_yaml
from docsieve.config.sweep import load_sweep
from docsieve.errors import DocsieveError
from docsieve.store.location import Location

SHIPPED = sorted((Path(__file__).parents[2] / "tune").glob("*.yaml"))
GOOD = {"data": "tickets.csv", "space": {"gnn.depth": [1, 2]}}


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.name)
def test_each_shipped_sweep_is_valid_and_its_points_differ(file):
    sweep = load_sweep(read_yaml(Location.of(file)))
    settings = [sweep.settings_at(point, 0) for point in sweep.grid()]
    assert len(set(settings)) == len(settings) > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spaces": {}}, 'no key "spaces"'),
        ({"space": {"gnn.dept": [1]}}, "Did you mean gnn.depth"),
        ({"space": {"k1": [1]}}, "Did you mean gnn.k1"),
        ({"settings": {"gnn": {"hiden": 8}}}, "Did you mean gnn.hidden"),
        ({"space": [{"gnn.depth": [1]}, {"gnn.layer": ["gcn", "gat"]}]}, "gnn.layer cannot be 'gat'"),
        ({"space": {"gnn.depth": []}}, "needs a list"),
        ({"space": {"gnn": [{"depth": 1}]}}, "needs a list of one setting's values"),
        ({"space": {"seed": [0, 1]}}, "from the key seeds"),
        ({"seeds": [-1]}, "seed cannot be -1"),
        ({"space": {"gnn.dropout": {"low": 0, "high": 0.5}}}, "add `search: optuna`"),
        ({"search": "optuna", "space": {"gnn.dropout": {"low": 0, "high": 1.5}}}, "gnn.dropout cannot be 1.5"),
        ({"search": "optuna", "space": {"gnn.dropout": {"low": 0, "high": 0.5, "log": True}}}, "above 0 for log"),
        ({"search": "optuna", "space": {"graph.enabled": {"low": 0, "high": 1}}}, "not a number"),
        ({"data": ["a/train.csv", "b/train.csv"]}, "same name"),
        ({"space": {key: list(range(1, 1000)) for key in ("gnn.k1", "gnn.k2", "gnn.hidden")}}, "the limit is 20,000"),
    ],
)
def test_a_wrong_sweep_is_refused_with_its_cause(change, message):
    with pytest.raises(DocsieveError, match=message):
        load_sweep(GOOD | change)


def test_a_grid_is_the_union_of_its_spaces_with_values_as_the_settings_hold_them():
    spaces = [{"gnn": {"k1": [1, 2], "learning_rate": ["1e-3"]}}, {"model": "iigat"}]
    assert [point.values for point in load_sweep(GOOD | {"space": spaces}).grid()] == [
        {"gnn.k1": 1, "gnn.learning_rate": 0.001},
        {"gnn.k1": 2, "gnn.learning_rate": 0.001},
        {"model": "iigat"},
    ]
