import pytest

from s3_server import bucket, s3_server  # noqa: F401


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name in the test's folder."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
