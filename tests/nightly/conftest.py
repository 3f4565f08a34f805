import pytest

import toy
from docsieve.store.location import Location
from s3_server import bucket, s3_server  # noqa: F401


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    """An empty folder on each kind of store."""
    return Location.of(tmp_path if request.param == "disk" else request.getfixturevalue("bucket"))


@pytest.fixture(scope="session")
def other_model(tmp_path_factory, corpus, encoder, cache):
    out = tmp_path_factory.mktemp("models") / "other"
    toy.train(corpus, out, encoder, cache, gnn__epochs=5)
    return out
