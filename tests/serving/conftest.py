import threading
from contextlib import contextmanager

import httpx2
import pytest

from docsieve.config.answering import Answering
from docsieve.serving import live_model
from docsieve.serving.access import listen
from docsieve.workflows.serve import create_server, url_of


@pytest.fixture(scope="session")
def serving():
    """Runs the real server on loopback, in a thread, and gives a client of it."""

    @contextmanager
    def serving(model, token=None, **answering):
        with listen("127.0.0.1", 0, token) as listener, pytest.MonkeyPatch.context() as patch:
            patch.setattr(live_model, "POLL_SECONDS", 0.02)
            server, url = create_server(str(model), Answering(**answering), token), url_of(listener)
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                with httpx2.Client(base_url=url, timeout=30, trust_env=False) as client:
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return serving
