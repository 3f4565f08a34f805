import pytest

import toy
from s3_server import bucket, s3_server  # noqa: F401


@pytest.fixture(scope="session")
def worse_model(tmp_path_factory, encoder, cache):
    """It has learned to take shipping for billing."""
    folder = tmp_path_factory.mktemp("worse")
    rows = toy.rows(150, seed=5)
    for row in rows[10:]:
        row["label"] = row["label"].replace("shipping", "billing")
    toy.train(toy.write_corpus(folder / "data", train=rows), folder / "model", encoder, cache)
    return folder / "model"
