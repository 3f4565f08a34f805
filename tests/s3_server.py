"""A real S3 server (moto) on loopback. Import both fixtures into a conftest.py, and ask for `bucket`."""

import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest


@dataclass(frozen=True)
class S3Server:
    endpoint: str
    log: Path

    def new_bucket(self):
        """The URI of an empty bucket."""
        name = f"bucket-{uuid.uuid4().hex[:12]}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(urllib.request.Request(f"{self.endpoint}/{name}", method="PUT")).close()
        return f"s3://{name}"

    def requests(self):
        """How many requests it has answered."""
        return self.log.read_text().count("HTTP/1.1")


@contextmanager
def serve_s3():
    """Start the server, and point this process and its children at it, with dummy credentials."""
    with tempfile.NamedTemporaryFile(suffix=".log") as output:
        log = Path(output.name)
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "0"]
        server = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            while not (started := re.search(r"Running on (http://127\.0\.0\.1:\d+)\s", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
                "AWS_ENDPOINT_URL": started[1],
                "AWS_ACCESS_KEY_ID": "dummy",
                "AWS_SECRET_ACCESS_KEY": "dummy",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
            with mock.patch.dict(os.environ, environment, clear=True):
                yield S3Server(started[1], log)
        finally:
            server.kill()
            server.wait()


@pytest.fixture(scope="session")
def s3_server():
    with serve_s3() as server:
        yield server


@pytest.fixture
def bucket(s3_server):
    return s3_server.new_bucket()
