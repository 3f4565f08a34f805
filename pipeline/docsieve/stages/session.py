"""Connecting to the cluster that a job runs on, or starting a private Ray that contacts nothing."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from docsieve.errors import TemporaryError
from docsieve.progress import log, progress

# Where the object store is. Credentials are not sent: nodes use their own, or those in the job's environment.
_STORE_SETTINGS = (
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION"),
    "AWS_EC2_METADATA_DISABLED",
)


@contextmanager
def ray_session(verbose: bool) -> Iterator[None]:
    """Use the Ray that this process already has, else the one at RAY_ADDRESS, else a private one."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    if not verbose:  # Ray's C++ core writes to standard error, and reports every actor pool there as an error.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    address = os.environ.get("RAY_ADDRESS", "")
    with ExitStack() as stack:
        with progress("Connecting to Ray" if address not in ("", "local") else "Starting Ray"):
            if address in ("", "local"):
                _start_private(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="docsieve-"))), verbose)
            else:
                _connect(address, verbose)
        import ray

        stack.callback(ray.shutdown)
        yield


def private_environment(home: Path) -> Mapping[str, str]:
    """What keeps a Ray on loopback and silent. `home` is an empty folder that stands in for the user's.

    Even with usage statistics off, Ray asks cloud metadata addresses where it is running, unless it finds a cluster
    file in its home. It would also write its token there.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),  # Packages installed with `pip --user` stay importable.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this makes the node's address loopback.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }


def _start_private(home: Path, verbose: bool) -> None:
    environment = private_environment(home)
    os.environ.update({name: value for name, value in environment.items() if name != "HOME"})
    workers = {"env_vars": {"HOME": str(Path.home())}}  # They need the user's cloud credentials.
    import ray  # Only now: Ray reads some of those variables as it is imported.

    with patch.dict(os.environ, environment):
        ray.init("local", include_dashboard=False, runtime_env=workers, **_logging(verbose))


def _connect(address: str, verbose: bool) -> None:
    import ray

    log.info("Using the Ray cluster at %s", address)
    # A job's driver and workers share an environment already, and Ray refuses a variable that is set twice.
    in_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    store = {name: os.environ[name] for name in _STORE_SETTINGS if name in os.environ and not in_job}
    try:
        ray.init(address, runtime_env={"env_vars": store} if store else None, **_logging(verbose))
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise TemporaryError(
            f"Cannot connect to the Ray cluster at {address}: {error} Unset RAY_ADDRESS to run on this machine."
        ) from error


def _logging(verbose: bool) -> dict[str, int | bool]:
    return {"log_to_driver": verbose, "logging_level": logging.INFO if verbose else logging.CRITICAL}
