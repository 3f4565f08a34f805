"""What can be checked of a launch without a cloud."""

import re
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

from docsieve.cli import main
from docsieve.engine.ray.session import ray_session
from docsieve.errors import DocsieveError

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "cluster.yaml").read_text()
CLUSTER = yaml.safe_load(TEXT)


def test_the_cluster_file_passes_rays_schema():
    from ray.autoscaler._private.util import validate_config

    validate_config(CLUSTER)


def test_the_cluster_file_opens_no_port_to_the_world():
    assert "0.0.0.0" not in TEXT and "::/0" not in TEXT
    assert CLUSTER["provider"]["use_internal_ips"] and CLUSTER["auth_mode"] == "token"
    for kind in CLUSTER["available_node_types"].values():
        (interface,) = kind["node_config"]["NetworkInterfaces"]
        assert interface["Groups"] and interface["AssociatePublicIpAddress"] is False


def test_the_kuberay_example_gives_its_pods_a_token():
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/cluster.md").read_text(), re.DOTALL)
    cluster = yaml.safe_load(example)["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert tuple(map(int, cluster["rayVersion"].split("."))) >= (2, 52)  # Or KubeRay refuses authOptions.


def test_a_missing_token_is_no_reason_to_retry(monkeypatch):
    import ray

    monkeypatch.setattr(ray, "init", Mock(side_effect=ray.exceptions.AuthenticationError("No token")))
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    with pytest.raises(DocsieveError, match="Set RAY_AUTH_TOKEN") as raised, ray_session(verbose=True):
        pass
    assert raised.value.exit_status == 2


def test_jobs_are_told_how_many_gpus_the_cluster_can_start():
    kinds = CLUSTER["available_node_types"].values()
    gpus = sum(kind["resources"].get("GPU", 0) * kind.get("max_workers", 1) for kind in kinds)
    assert re.findall(r"DOCSIEVE_GPUS=(\d+)", TEXT) == [str(gpus)]


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        (["train", "data", "--out", "model"], "--out"),
        (["classify", "model", "inbox", "--out", "results"], "--out"),
        (["tune", "sweep.yaml", "--out", "{kept}", "--cache-dir", "cache"], "--cache-dir"),
        (["export", "{kept}", "results.csv"], "FILE"),
    ],
)
def test_results_are_never_left_in_rays_copy_of_the_working_directory(command, flag, tmp_path, monkeypatch, capsys):
    copy = tmp_path / "session_latest/runtime_resources/working_dir_files/_ray_pkg_0123"
    copy.mkdir(parents=True)
    monkeypatch.chdir(copy)
    assert main([word.format(kept=tmp_path / "kept") for word in command]) == 2
    assert f"Pass {flag} as an absolute path" in capsys.readouterr().err
    assert not list(copy.iterdir())
