import logging
import os
import tempfile
from pathlib import Path

import pytest

import toy
from docsieve.encoder.runtimes import has_gpu
from docsieve.engine.ray.session import private_environment

# Before anything imports Ray or Arrow's S3 client: whatever the tests start stays on loopback and asks nothing.
_HOME = tempfile.TemporaryDirectory(prefix="docsieve-tests-")
os.environ.update(private_environment(Path(_HOME.name)), AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Threads that spin starve the many processes that tests start.
for name in ("RAY_ADDRESS", "DOCSIEVE_CACHE", "XDG_CACHE_HOME"):
    os.environ.pop(name, None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu") and has_gpu():
        pytest.skip("a GPU is in use")


@pytest.fixture(autouse=True)
def _log_to_caplog():
    """The command line gives the logger a handler of its own."""
    log = logging.getLogger("docsieve")
    log.handlers, log.propagate = [], True


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return toy.write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return toy.write_corpus(tmp_path_factory.mktemp("corpus"), train=toy.rows(300), test=toy.rows(90, seed=1))


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def model(tmp_path_factory, corpus, encoder, cache):
    """A trained PaSIG's folder. Copy it before changing it."""
    out = tmp_path_factory.mktemp("models") / "pasig"
    toy.train(corpus, out, encoder, cache)
    return out


@pytest.fixture(scope="session")
def hard_corpus(tmp_path_factory):
    splits = {"train": toy.hard_rows(500), "validation": toy.hard_rows(900, 1), "test": toy.hard_rows(1500, 2)}
    return toy.write_corpus(tmp_path_factory.mktemp("hard"), **splits)


@pytest.fixture(scope="session")
def cascade_model(tmp_path_factory, hard_corpus, cache):
    """A PaSIG that makes mistakes, and has enough validation texts for shortcuts and `--precision`."""
    folder = tmp_path_factory.mktemp("cascade")
    tuning = {"finetune__epochs": 3, "finetune__learning_rate": 0.003, "finetune__embeddings": True}
    encoder = toy.write_encoder(folder / "encoder", width=32, layers=3)
    toy.train(
        hard_corpus,
        folder / "model",
        encoder,
        cache,
        report__costs=True,
        report__tsne=True,
        report__tsne_texts=60,
        **tuning,
    )
    return folder / "model"
