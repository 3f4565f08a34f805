"""Three real Ray nodes on loopback, each with one core. The tests share them, and replace any that they kill."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import pytest
import ray
from ray.cluster_utils import Cluster

import toy
from docsieve import BatchClassifier, Classifier
from docsieve.config.classify import ClassifyOptions
from docsieve.config.run import RunOptions
from docsieve.config.sweep import load_sweep
from docsieve.corpus.layout import training_files
from docsieve.corpus.sharding import shard_corpus
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.choice import open_engine
from docsieve.engine.local import LocalEngine
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.training.run import Run
from docsieve.workflows.classify import classify
from docsieve.workflows.train import train
from docsieve.workflows.tune import run_sweep

pytestmark = pytest.mark.ray


class Nodes:
    def __init__(self):
        quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
        self.cluster, self.workers = Cluster(), {}
        self._parent = ThreadPoolExecutor(1)  # A node dies with the thread that started it.
        bare = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
        self.cluster.add_node(memory=2e9, _system_config=quick, **bare)

    def add(self, **resources):
        with mock.patch("ray._private.utils.set_sigterm_handler"):  # Which only the main thread may call.
            node = self._parent.submit(self.cluster.add_node, memory=2e9, **resources).result()
        self.workers[node.node_id] = node
        return node.node_id

    def kill(self, name):
        self.cluster.remove_node(self.workers.pop(name), allow_graceful=False)

    def running(self, kind):
        """The nodes that have a live actor of this class."""
        actors = self.cluster.global_state.actor_table(None, actor_state_name="ALIVE").values()
        return {actor["Address"]["NodeID"] for actor in actors if kind in actor["ActorClassName"]}

    @contextmanager
    def losing_one(self, kind, midway):
        """Once such actors run on several nodes and `midway()` holds, kill a node under one of them."""

        def kill():
            if len(busy := self.running(kind)) > 1 and midway():
                self.kill(min(busy & self.workers.keys()))
                return True

        with meanwhile(kill):
            yield


@contextmanager
def meanwhile(attempt):
    """Call `attempt` until it succeeds, which it must do before the block ends."""
    over, done = threading.Event(), threading.Event()

    def poll():
        while not done.is_set() and not over.wait(0.2):
            if attempt():
                done.set()

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
    assert done.is_set()


@pytest.fixture(scope="module")
def _started(s3_server):  # The nodes inherit its endpoint and dummy credentials.
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    nodes = Nodes()
    yield nodes
    nodes.cluster.shutdown()


@pytest.fixture
def nodes(_started, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", _started.cluster.address)
    while len(_started.workers) < 2:
        _started.add()
    yield _started
    for name in list(_started.workers)[2:]:
        _started.kill(name)


@pytest.fixture
def connect(nodes, tmp_path):
    return lambda **options: open_engine(RunOptions(**options), shared=[Location.of(tmp_path)])


def where(item=None):
    return ray.get_runtime_context().get_node_id()


def places(results):
    return {result for _, result in results}


def test_training_on_s3_spans_nodes_and_survives_losing_one(
    nodes, bucket, corpus, encoder, cache, tmp_path, monkeypatch
):
    root = Location.of(bucket)
    Location.of(corpus).copy_to(root / "data")
    monkeypatch.chdir(encoder.parent)  # Only the driver can find the encoder by this name.
    steady = {"gnn__dropout": 0, "gnn__patience": None, "gnn__epochs": 150, "gnn__learning_rate": 0.003}
    changes = {"model": "pasig-s", "finetune__enabled": False, "evidence__enabled": False, **steady}
    options = RunOptions(cache_dir=f"{bucket}/cache", train_workers=2, max_workers=2)

    # Encoding here saves starting four actors. The next test has actors that read S3.
    quick = toy.settings(encoder.name, **changes | {"gnn__epochs": 1})
    train(
        TrainingData((root / "data",)), root / "model", quick, RunOptions(cache_dir=options.cache_dir, engine="local")
    )

    def training():
        runs = [info.base_name for info in (root / "cache").listing() if info.base_name.startswith(".run-")]
        return any((root / "cache" / name / "progress.json").exists() for name in runs)

    with nodes.losing_one("RayTrainWorker", training):
        result = train(TrainingData((root / "data",)), root / "model", toy.settings(encoder.name, **changes), options)
    alone = toy.train(corpus, tmp_path / "model", encoder, cache, **changes)
    curves = [[epoch["brier"] for epoch in one.histories["Graph network"]["epochs"]] for one in (result, alone)]
    np.testing.assert_allclose(*curves, atol=1e-3)
    assert result.test.confusion == alone.test.confusion
    assert Classifier.load(root / "model").manifest.model_id == result.model_id


def test_classifying_spans_nodes_and_a_lost_one_costs_no_row(nodes, model, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("docsieve.nightly.tasks.TASK_BYTES", 1 << 16)
    rows = {f"part-{number}": toy.rows(2000, seed=number) for number in range(24)}
    toy.write_corpus(tmp_path / "inbox", **rows)
    out, stored = tmp_path / "out", Location.of(bucket) / "model"
    Location.of(model).copy_to(stored)
    with nodes.losing_one("_Actor", lambda: any(out.glob("predictions/*.parquet"))):
        inputs, options = [str(tmp_path / "inbox")], RunOptions(engine="ray")
        summary = classify(stored, inputs, Location.of(out), ClassifyOptions(), options)
    assert (summary.predicted, summary.rejected, summary.files_failed) == (48_000, 0, 0)
    found = pq.read_table(out / "predictions", columns=["id", "label"]).to_pydict()
    assert sorted(found["id"]) == sorted(row["id"] for part in rows.values() for row in part)
    labels, sample = dict(zip(*found.values(), strict=True)), [row for part in rows.values() for row in part[::40]]
    expected = Classifier.load(model).predict([row["text"] for row in sample])
    assert [labels[row["id"]] for row in sample] == [prediction.label for prediction in expected]


def test_a_sweep_spans_nodes_stops_poor_trials_and_survives_losing_a_node(
    nodes, corpus, encoder, tmp_path, monkeypatch
):
    monkeypatch.chdir(encoder.parent)
    settings = toy.settings(encoder.name, finetune__enabled=False).model_dump(mode="json", exclude_defaults=True)
    space = {"gnn.learning_rate": {"low": 1e-5, "high": 0.1, "log": True}}
    content = {"data": {"toy": str(corpus)}, "settings": settings}
    sweep = load_sweep(content | {"space": space, "search": "optuna", "points": 30})
    out, cache = tmp_path / "out", str(tmp_path / "cache")
    with nodes.losing_one("ImplicitFunc", lambda: any(out.glob("_sweep/trial-*"))):
        result = run_sweep(sweep, Location.of(out), RunOptions(cache_dir=cache))
    assert result.trials.keys() == {"finished", "stopped"} and sum(result.trials.values()) == 30
    built = [entry.stage for entry in Cache.at(cache).entries() if entry.finished]
    assert (built.count("text-vectors"), built.count("network")) == (1, result.trials["finished"])

    best, here = result.ranking.overall[0], RunOptions(cache_dir=str(tmp_path / "other"), engine="local")
    again = run_sweep(load_sweep(content | {"space": best.point.values}), Location.of(tmp_path / "again"), here)
    assert again.ranking.overall[0].validation == best.validation
    assert again.ranking.overall[0].brier == pytest.approx(best.brier, abs=1e-5)


def write_gradients(loaders, folder, report):
    """Of batches that two workers share evenly, unevenly, and with nothing left for the second."""
    from docsieve.training.loop import backward
    from docsieve.training.process_group import ProcessGroup

    workers, gradients = ProcessGroup.current(), {}
    for name, load in loaders.items():
        task = load()
        task = task[0] if name == "iigat" else task
        weights = [weight for weight in task.model.parameters() if weight.requires_grad]
        task.model.train()
        for size in (32, 7, 1):
            backward(task, np.arange(size) * 3, weights, workers, seed=size)
            used = [weight.grad.flatten().numpy() for weight in weights if weight.grad is not None]
            gradients[f"{name}, {size} texts"] = np.concatenate(used)
        task.run(folder / name, report)
    write_arrays(folder / f"{workers.rank}-of-{workers.size}", gradients)


def test_two_workers_give_one_workers_gradients_and_finish_on_uneven_shares(connect, encoder, cache, tmp_path):
    from docsieve.models.iigat import training as iigat
    from docsieve.models.pasig import training as pasig

    data = toy.write_corpus(tmp_path / "data", train=toy.rows(129), validation=toy.rows(1, seed=1), test=toy.rows(1))
    store, folder, loaders = Cache.at(str(cache)), Location.of(tmp_path), {}
    short = {"gnn__epochs": 2, "gnn__batch_size": 43, "iigat__epochs": 1, "iigat__min_steps": 0}
    plain = {"finetune__enabled": False, "gnn__dropout": 0, "iigat__dropout": 0, "iigat__word_dropout": 0}
    for name in ("pasig", "pasig-s", "iigat"):
        settings = toy.settings(encoder, model=name, **short, **plain)
        corpus = shard_corpus(LocalEngine(), store, training_files(Location.of(data)), settings)
        family = iigat if name == "iigat" else pasig
        prepared = family.prepare(Run(LocalEngine(), store, settings, corpus))
        loaders[name] = partial(family.load_training, prepared, settings)

    write_gradients(loaders, folder / "alone", lambda done, total: None)
    with connect(train_workers=2) as engine:
        engine.train(partial(write_gradients, loaders, folder), lambda done, total: None)
    expected = read_arrays(folder / "alone/0-of-1")
    assert len(expected) == 9 and all(np.abs(gradient).max() > 1e-3 for gradient in expected.values())
    for file in ("0-of-2", "1-of-2"):
        for case, gradient in read_arrays(folder / file).items():
            np.testing.assert_allclose(gradient, expected[case], rtol=0, atol=1e-5, err_msg=case)
    assert all((folder / name / "history.json").exists() for name in loaders)


def test_models_wait_for_a_gpu_node_and_graph_builders_keep_off_it(nodes, connect, tmp_path):
    gpu = []

    def add_when_asked():
        """As an autoscaler would."""
        groups = nodes.cluster.global_state.placement_group_table().values()
        if any(group["state"] == "PENDING" and "GPU" in group["bundles"][0] for group in groups):
            gpu.append(nodes.add(num_cpus=4, num_gpus=1))
        return gpu

    with connect(gpus=1, wait=60) as engine, meanwhile(add_when_asked):
        assert places(engine.map_with(lambda: where, range(4))) == set(gpu)
    # Without the hint, now that the node is there. The cap leaves room on the CPU nodes, or tasks could overflow.
    with connect(wait=2, max_workers=2) as engine:
        trainer = tmp_path / "trainer"
        engine.train(lambda report: trainer.write_text(where() + os.environ["CUDA_VISIBLE_DEVICES"]), print)
        assert trainer.read_text() == f"{gpu[0]}0"
        builders = places(engine.map(lambda item: time.sleep(0.5) or where(), range(12)))
        assert len(builders) > 1 and gpu[0] not in builders

        def kill_when_busy():
            return (tmp_path / "busy").exists() and not nodes.kill(gpu[0])

        with meanwhile(kill_when_busy), pytest.raises(TemporaryError, match="lost its nodes"):
            list(engine.map_with(lambda: (tmp_path / "busy").touch() or time.sleep, [600]))


def test_workers_obey_the_cap_see_no_gpu_get_the_stores_settings_and_check_the_disk(connect, tmp_path, monkeypatch):
    def alone(item):
        (tmp_path / "busy").mkdir()  # An error, if another worker is here.
        time.sleep(0.2)
        (tmp_path / "busy").rmdir()
        return os.environ.get("AWS_REGION"), os.environ.get("CUDA_VISIBLE_DEVICES")

    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    with connect(max_workers=1) as engine:
        assert places(engine.map(alone, range(6))) == {("eu-north-1", "")}
        assert places(engine.map_with(lambda: alone, range(6))) == {("eu-north-1", "")}
        next(tmp_path.glob(".disk-*")).unlink()  # What a node sees that has a folder of its own at this path.
        with pytest.raises(DocsieveError, match=f"cannot see {tmp_path}"):
            list(engine.map(where, [0]))


def test_workers_fit_beside_another_job_and_a_full_cluster_is_named(nodes, connect, tmp_path, monkeypatch):
    monkeypatch.setattr("docsieve.engine.ray.resources._PLACEMENT_SECONDS", 2)
    nodes.add(num_cpus=3)
    with connect(wait=1) as engine:
        assert engine.started
        assert ray.util.placement_group([{"CPU": 1}] * 4, "STRICT_SPREAD").wait(60)  # One core of every node.
        assert list(engine.map_with(lambda: os.getenv, ["OMP_NUM_THREADS"])) == [(0, "2")]
        assert ray.util.placement_group([{"CPU": 2}]).wait(60)
        with pytest.raises(TemporaryError, match="did not provide"):
            engine.train(lambda report: None, lambda done, total: None)


def test_the_batch_callable_works_in_a_users_own_pipeline(nodes, model):
    rows = [{"text": "refund the invoice"}, {"text": "reset my password"}]
    with ray.init():
        texts, pool = ray.data.from_items(rows, override_num_blocks=1), ray.data.ActorPoolStrategy(size=1)
        found = texts.map_batches(BatchClassifier, fn_constructor_args=[model], compute=pool, num_cpus=1).take_all()
    assert [row["prediction"] for row in found] == ["billing", "login"]
