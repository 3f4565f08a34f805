"""Connecting to the cluster that a job runs on, or starting a private Ray that contacts nothing."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import log, progress

# Where the object store is. Credentials are not sent: nodes use their own, or those in the job's environment.
_STORE_SETTINGS = (
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION"),
    "AWS_EC2_METADATA_DISABLED",
)


@contextmanager
def ray_session(verbose: bool) -> Iterator[None]:
    """Use the Ray that this process already has, else the one at RAY_ADDRESS, else a private one."""
    if _is_connected():
        yield
        return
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


def has_cluster() -> bool:
    """Whether there is a Ray to use, without starting one."""
    return _is_connected() or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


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
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _private_token(),
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }


@cache
def _private_token() -> str:
    """One for the whole process: Ray keeps the first token that it reads, also when it is started again."""
    return secrets.token_hex(32)


def _start_private(home: Path, verbose: bool) -> None:
    from unittest.mock import patch  # It imports asyncio, which a run without Ray should not wait for.

    environment = private_environment(home)
    os.environ.update({name: value for name, value in environment.items() if name != "HOME"})
    workers = {"env_vars": {"HOME": str(Path.home())}}  # They need the user's cloud credentials.
    with patch.dict(os.environ, environment):
        _init("local", verbose, include_dashboard=False, runtime_env=workers)


def _connect(address: str, verbose: bool) -> None:
    import ray

    log.info("Using the Ray cluster at %s", address)
    # A job's driver and workers share an environment already, and Ray refuses a variable that is set twice.
    in_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    store = {name: os.environ[name] for name in _STORE_SETTINGS if name in os.environ and not in_job}
    try:
        _init(address, verbose, runtime_env={"env_vars": store} if store else None)
    except ray.exceptions.AuthenticationError as error:
        raise DocsieveError(
            f"The Ray cluster at {address} needs its token. Set RAY_AUTH_TOKEN to it, or save it as ~/.ray/auth_token."
        ) from error
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise TemporaryError(
            f"Cannot connect to the Ray cluster at {address}: {error} Unset RAY_ADDRESS to run on this machine."
        ) from error


def _init(address: str, verbose: bool, **options: Any) -> None:
    import ray  # Only now: Ray reads part of its environment as it is imported.

    if verbose:
        ray.init(address, **options)
        return
    # Ray's C++ core reports every actor pool as an error on standard error. Told not to, it announces that there.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with open(os.dup(2), "wb") as standard_error, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
        finally:
            os.dup2(standard_error.fileno(), 2)
