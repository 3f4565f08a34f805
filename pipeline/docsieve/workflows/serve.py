"""`docsieve serve`: answer over HTTP until stopped."""

import socket
from contextlib import suppress

import uvicorn

from docsieve.config.answering import Answering
from docsieve.progress import log
from docsieve.serving.access import listen, token_from_environment
from docsieve.serving.app import create_app
from docsieve.serving.live_model import LiveModel
from docsieve.serving.metrics import ServerMetrics

_SECONDS_TO_FINISH = 25  # Kubernetes kills a pod 30 s after asking it to stop.
_KEEP_ALIVE_SECONDS = 75  # Longer than clients and load balancers keep theirs, so that it is they who close.


def serve(model: str, host: str, port: int, answering: Answering) -> None:
    """On SIGTERM or Ctrl-C, it finishes the requests that it has taken, and returns."""
    token = token_from_environment()
    with listen(host, port, token) as listener:
        server = create_server(model, answering, token)
        log.info("Listening on %s", url_of(listener))
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has finished.
            server.run([listener])


def create_server(model: str, answering: Answering, token: str | None) -> uvicorn.Server:
    metrics = ServerMetrics()
    config = uvicorn.Config(
        create_app(LiveModel(model, answering, metrics), metrics, token),
        access_log=False,  # A client may put a text in the URL.
        log_config=None,
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"
