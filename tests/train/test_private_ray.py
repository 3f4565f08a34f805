"""One real run on a private Ray, watched from outside."""

import contextlib
import ipaddress
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import toy
from docsieve import Classifier
from docsieve.engine.ray.session import private_environment

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def watched(corpus, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    home = folder / "home"
    home.mkdir()
    # Should docsieve ever pass this home on, the file keeps Ray from probing, and the test below still fails.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    ours = private_environment(tmp_path_factory.mktemp("unused"))
    environment = {name: value for name, value in os.environ.items() if name not in ours} | {"HOME": str(home)}
    (folder / "settings.yaml").write_text(toy.settings(encoder).model_dump_json())
    job = [sys.executable, Path(__file__).parents[2] / "jobs/pasig.py", corpus, "--config", "settings.yaml"]
    with open(folder / "stdout", "w") as out, open(folder / "stderr", "w") as err:
        run = psutil.Popen(
            [*job, "--cache-dir", "cache", "--json", "--engine", "ray"],
            cwd=folder,
            env=environment,
            stdout=out,
            stderr=err,
        )
    daemons, addresses, processes = {}, set(), set()
    while run.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [run, *run.children(recursive=True)]:
                processes.add(process)
                for connection in process.net_connections():
                    ends = [connection.laddr] if connection.status == "LISTEN" else [connection.raddr]
                    addresses.update(end.ip for end in ends if end)
                for name in ("gcs_server", "raylet", "dashboard.py"):
                    if any(word.endswith(f"/{name}") for word in process.cmdline()[:3]) and name not in daemons:
                        given = process.environ()
                        daemons[name] = given, Path(given["HOME"], "ray_bootstrap_config.yaml").exists()
        time.sleep(0.5)
    assert run.returncode == 0, (folder / "stderr").read_text()
    return folder, daemons, addresses, processes


def test_rays_processes_are_given_what_stops_the_metadata_probe_and_the_users_home_is_untouched(watched):
    folder, daemons, _, _ = watched
    assert set(daemons) == {"gcs_server", "raylet", "dashboard.py"}
    for given, has_cluster_file in daemons.values():
        assert given["HOME"] != str(folder / "home")
        assert has_cluster_file
        assert given["RAY_USAGE_STATS_ENABLED"] == "0"
    assert [file.name for file in (folder / "home").iterdir()] == ["ray_bootstrap_config.yaml"]


def test_a_private_ray_stays_on_loopback_and_ends_with_the_command(watched):
    _, _, addresses, processes = watched
    assert addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses), addresses
    _, alive = psutil.wait_procs(processes, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_the_output_is_the_result_and_progress_without_rays_logs(watched):
    folder = watched[0]
    assert json.loads((folder / "stdout").read_text())["test"]["accuracy"] > 0.9
    lines = (folder / "stderr").read_text().splitlines()
    assert any(line.startswith("Fine-tuning: done") for line in lines)
    ours = (": done in", " left", "texts, in", "cached", "The encoder is", "The model is")
    assert [line for line in lines if not any(words in line for words in ours)] == []


def test_ray_trains_the_same_model_as_one_process(watched, model):
    texts = [row["text"] for row in toy.rows(20, seed=3)]
    on_ray, local = (Classifier.load(path).probabilities(texts) for path in (watched[0] / "out/pasig", model))
    np.testing.assert_allclose(on_ray, local, atol=0.01)
