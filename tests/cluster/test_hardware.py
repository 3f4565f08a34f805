"""The decisions about hardware that the tests cannot have."""

import os
import shutil
import sys

import joblib
import pytest
import ray

from docsieve.config.run import RunOptions
from docsieve.engine.choice import for_machine, open_engine
from docsieve.engine.ray import resources
from docsieve.errors import DocsieveError


def cluster_of(monkeypatch, **node):
    monkeypatch.setattr(ray, "nodes", lambda: [{"NodeID": "a", "Alive": True, "Resources": node}])


@pytest.mark.parametrize(
    ("chip", "is_usable"), [("M1", False), ("M4-Pro", False), ("Intel-GPU-Max-1550", False), ("L4", True)]
)
def test_a_gpu_that_docsieve_cannot_use_leaves_the_work_to_all_the_cores(chip, is_usable, monkeypatch):
    cluster_of(monkeypatch, CPU=10, GPU=1, memory=20e9, **{f"accelerator_type:{chip}": 1})
    models, trainers = resources.model_workers(RunOptions(), 100), resources.training_workers(RunOptions())
    found = (models.count, models.gpus), (trainers.cpus, trainers.gpus)
    assert found == (((1, 1), (1, 1)) if is_usable else ((10, 0), (10, 0)))
    assert bool(resources.off_gpu_nodes()) == is_usable


@pytest.fixture
def machine(monkeypatch):
    def choose(cores, share=None, gpu=False, **environment):
        monkeypatch.setattr(os, "environ", environment)
        monkeypatch.setattr(os, "process_cpu_count", lambda: cores)
        monkeypatch.setattr(joblib, "cpu_count", lambda: share or cores)
        monkeypatch.setattr(shutil, "which", lambda name: gpu)
        return for_machine(RunOptions()).engine

    return choose


def test_a_request_for_less_never_starts_ray(machine):
    assert machine(2) == machine(2, OMP_NUM_THREADS="1") == machine(64, OMP_NUM_THREADS="1") == "local"
    assert machine(64, share=2) == machine(2, gpu=True, CUDA_VISIBLE_DEVICES="") == "local"
    assert machine(64) == machine(64, OMP_NUM_THREADS="16") == machine(2, gpu=True) == "ray"


def test_the_small_install_never_chooses_ray_and_says_what_to_install_for_it(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert machine(64, gpu=True, RAY_ADDRESS="auto") == "local"
    with pytest.raises(DocsieveError, match="--engine ray needs the full install"):
        open_engine(RunOptions(engine="ray"), shared=[]).__enter__()
