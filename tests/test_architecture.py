"""The order of imports, and that a family or a source is added through its table alone."""

import ast
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import docsieve
import toy
from docsieve.config.families import FAMILIES, Family
from docsieve.models.family import Trained
from docsieve.models.sources import Cost
from docsieve.store.arrays import read_arrays, write_arrays

PACKAGE = Path(docsieve.__file__).parent
ORDER = [
    *("errors", "progress install kernels", "store", "config", "engine", "corpus", "text", "training", "encoder"),
    *("models", "cascade", "classifier", "evaluation", "nightly sweeps serving", "report", "workflows"),
    *("commands api", "cli", "__main__"),
]
RANKS = {name: rank for rank, names in enumerate(ORDER) for name in names.split()}


def imports():
    """Each module, and each that it imports, wherever in it that is."""
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def rank(module):
    """A family's settings are part of the settings tree, and import nothing else."""
    parts = module.split(".")
    return RANKS["config" if parts[1] == "models" and parts[3:4] == ["settings"] else parts[1]]


def test_a_module_imports_only_those_before_it():
    own = [
        (module, name) for module, name in imports() if name.startswith("docsieve.") and module != "docsieve.__init__"
    ]
    upwards = {(module, name.rpartition(".")[0]) for module, name in own if rank(name) > rank(module)}
    assert upwards <= {("docsieve.classifier.classifier", "docsieve.api.evaluation")}  # For `Classifier.evaluate`.


def test_only_the_ray_engine_imports_ray():
    importers = {module for module, name in imports() if name.partition(".")[0] == "ray"}
    assert {module.rpartition(".")[0] for module in importers} == {"docsieve.engine.ray"}


class Priors:
    """A network that gives every text the classes' shares."""

    cost, threaded = Cost(), False

    def __init__(self, files, description):
        self.shares = read_arrays(files["priors.safetensors"])["shares"] ** description.network["power"]

    def logits(self, batch, rows):
        return np.tile(np.log(self.shares), (len(rows), 1))

    embed = logits


def train_priors(run, counts):
    def build(folder):
        write_arrays(folder / "priors", {"shares": counts / counts.sum()})

    folder = run.cache.stage("priors", 1, run.corpus.key("train"), build)
    return Trained({"priors.safetensors": folder / "priors"}, network={"power": 1})


@pytest.fixture
def toy_family(monkeypatch):
    training = SimpleNamespace(prepare=lambda run: np.bincount(run.corpus.classes("train")), train=train_priors)
    for name, module in {
        "settings": SimpleNamespace(),
        "training": training,
        "prediction": SimpleNamespace(load=Priors),
    }.items():
        module.__spec__ = None
        monkeypatch.setitem(sys.modules, f"priors.{name}", module)
    monkeypatch.setitem(FAMILIES, "priors", Family("priors"))


def test_a_family_is_added_through_the_table_alone(toy_family, corpus, cache, tmp_path):
    result = toy.train(corpus, tmp_path, "no/encoder", cache, model="priors")
    assert result.accuracy_alone["test"]["network"] < 0.5 < 0.9 < result.test.accuracy
    assert docsieve.Classifier.load(tmp_path).predict(["refund the invoice"])[0].label == "billing"
