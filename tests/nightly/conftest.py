from functools import cache
from pathlib import Path

import pytest

from docsieve.classifier.classifier import Classifier
from docsieve.store.location import Location
from s3_server import bucket, s3_server  # noqa: F401


@pytest.fixture(autouse=True)
def _no_pause_between_writes(monkeypatch):
    monkeypatch.setattr("docsieve.store.pacing.SECONDS_BETWEEN_WRITES", 0)


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def root(request, tmp_path):
    """An empty folder on each kind of store."""
    return Location.of(tmp_path if request.param == "disk" else request.getfixturevalue("bucket"))


@pytest.fixture(scope="session")
def other_model():
    return Path(__file__).parents[1] / "stored/format-1/pasig-s"


_load_once = cache(Classifier.load)


@pytest.fixture
def classified(monkeypatch):
    """The texts that reach the model. Each model is loaded once, since these tests run many nights."""
    texts, classify = [], Classifier.classify
    monkeypatch.setattr(Classifier, "load", _load_once)
    monkeypatch.setattr(Classifier, "classify", lambda self, own: texts.extend(own.to_pylist()) or classify(self, own))
    return texts
