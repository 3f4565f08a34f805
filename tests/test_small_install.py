"""`docsieve-lite` agrees with `docsieve`, and its dependencies are enough to predict."""

import json
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import toy
from docsieve import Classifier

ROOT = Path(__file__).parents[1]
FULL, LITE = (tomllib.loads((folder / "pyproject.toml").read_text())["project"] for folder in (ROOT, ROOT / "lite"))

WITHOUT_MODULES = """
import sys

model, *missing = sys.argv[1:]
for finder in sys.meta_path:
    find = finder.find_spec
    finder.find_spec = lambda name, *rest, find=find, **more: None if name in missing else find(name, *rest, **more)

from docsieve.cli import main
from docsieve.config.answering import Answering
from docsieve.workflows.serve import create_server

assert main(["classify", model, "in.jsonl", "--out", "out", "--precision", "0.8", "--explain"]) == 0
assert main(["export", "out", "out.jsonl"]) == 0
create_server(model, Answering(exact=True), None).config.load()
assert main(["train", "in.jsonl", "--out", "model"]) == 2
"""


def test_it_is_the_same_release_with_fewer_dependencies():
    for field in ("version", "requires-python", "scripts"):
        assert LITE[field] == FULL[field]
    assert set(LITE["dependencies"]) < set(FULL["dependencies"])
    assert all(FULL["optional-dependencies"][extra] == needs for extra, needs in LITE["optional-dependencies"].items())


def installed_by(requirements, extras=()):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield canonicalize_name(requirement.name)
            yield from installed_by(metadata.requires(requirement.name) or [], requirement.extras)


@pytest.mark.slow
def test_its_dependencies_classify_export_and_serve_and_train_says_what_to_install(cascade_model, tmp_path):
    kept = {"docsieve", *installed_by(LITE["dependencies"])}
    owners = metadata.packages_distributions()
    missing = [module for module, names in owners.items() if kept.isdisjoint(map(canonicalize_name, names))]
    assert {"torch", "transformers", "torch_geometric", "ray", "sklearn"} <= set(missing)
    rows = toy.hard_rows(50, seed=5)
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    command = [sys.executable, "-c", WITHOUT_MODULES, cascade_model, *missing]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "needs the full install" in done.stderr, done.stderr
    labels = [json.loads(line)["label"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    full = Classifier.load(cascade_model, precision=0.8).predict(row["text"] for row in rows)
    assert labels == [answer.label for answer in full]
