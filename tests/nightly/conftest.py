import pytest

from docsieve.store.location import Location
from s3_server import bucket, s3_server  # noqa: F401


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    """An empty folder on each kind of store."""
    return Location.of(tmp_path if request.param == "disk" else request.getfixturevalue("bucket"))
