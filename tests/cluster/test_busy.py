"""A cluster whose cores other jobs hold."""

import os

import pytest
import ray

from docsieve import BatchClassifier
from docsieve.config.run import RunOptions
from docsieve.engine.choice import open_engine
from docsieve.errors import TemporaryError
from docsieve.store.location import Location

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def _ray():
    ray.init("local", num_cpus=3, include_dashboard=False)
    yield
    ray.shutdown()


@pytest.fixture
def hold(_ray):
    groups = []

    def hold(cores):
        groups.append(ray.util.placement_group([{"CPU": cores}]))
        assert groups[-1].wait(60)

    yield hold
    for group in groups:
        ray.util.remove_placement_group(group)


def test_workers_fit_beside_another_job_and_a_full_cluster_is_named(hold, tmp_path, monkeypatch):
    monkeypatch.setattr("docsieve.engine.ray.resources._PLACEMENT_SECONDS", 2)
    with open_engine(RunOptions(wait=1), shared=[Location.of(tmp_path)]) as engine:
        hold(1)
        assert list(engine.map_with(lambda: os.getenv, ["OMP_NUM_THREADS"])) == [(0, "2")]
        hold(2)
        with pytest.raises(TemporaryError, match="did not provide"):
            engine.train(lambda report: None, lambda done, total: None)


def test_the_batch_callable_works_in_a_users_own_pipeline(_ray, model):
    texts = ray.data.from_items([{"text": "refund the invoice"}, {"text": "reset my password"}], override_num_blocks=1)
    pool = ray.data.ActorPoolStrategy(size=1)
    rows = texts.map_batches(BatchClassifier, fn_constructor_args=[model], compute=pool, num_cpus=1).take_all()
    assert [row["prediction"] for row in rows] == ["billing", "login"]
