"""Folders as a release wrote them, from the toy corpus. Never write them again: add one for each new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from docsieve import Classifier
from docsieve.cli import main

STORED = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("kind", ["pasig", "pasig-s", "iigat"])
def test_a_stored_model_gives_the_answers_that_it_gave_when_it_was_saved(kind):
    expected = json.loads((STORED / "probabilities.json").read_text())[kind]
    np.testing.assert_allclose(
        Classifier.load(STORED / kind).probabilities(list(expected)), [*expected.values()], atol=1e-4
    )


def test_a_stored_output_keeps_its_rows_and_takes_new_ones(tmp_path):
    out = str(shutil.copytree(STORED / "out", tmp_path / "out"))
    (tmp_path / "new.csv").write_text("id,text\n010,the parcel is late at the depot\n")
    assert main(["classify", str(STORED / "pasig"), str(tmp_path / "new.csv"), "--out", out]) == 0
    assert main(["export", out, str(tmp_path / "all.jsonl")]) == 0
    rows = map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines())
    assert sorted((row["id"], row["label"]) for row in rows) == [
        ("007", "billing"),
        ("009", "login"),
        ("010", "shipping"),
    ]


@pytest.mark.parametrize(("version", "kind"), [(2, "pasig"), (2, "several"), (3, "pasig"), (4, "pasig"), (4, "probe")])
@pytest.mark.parametrize(("way", "tolerance"), [("exact", 1e-4), ("default", 0.01)])
def test_a_stored_model_with_shortcuts_gives_the_answers_that_it_gave(version, kind, way, tolerance):
    folder = STORED.with_name(f"format-{version}")
    expected = json.loads((folder / "probabilities.json").read_text())[kind][way]
    found = Classifier.load(folder / kind, exact=way == "exact").probabilities(list(expected))
    np.testing.assert_allclose(found, [*expected.values()], atol=tolerance)


@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_stored_model_abstains_on_what_it_is_unsure_of(version):
    classifier = Classifier.load(STORED.with_name(f"format-{version}") / "pasig", precision=0.9)
    assert [answer.abstained for answer in classifier.predict(["invoice refund fee " * 5, "the"])] == [False, True]


@pytest.mark.parametrize(
    "config", sorted(STORED.parent.glob("format-*/*/config.json")), ids=lambda file: str(file.parts[-3:-1])
)
def test_a_stored_model_keeps_its_id(config):
    assert Classifier.load(config.parent).manifest.model_id == json.loads(config.read_text())["model_id"]
