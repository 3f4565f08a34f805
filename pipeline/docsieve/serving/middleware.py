"""ASGI middleware: the limit on a body, and the count of requests."""

import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from docsieve.serving.metrics import ServerMetrics
from docsieve.serving.protocol import MAX_BODY_BYTES, TOO_LARGE


class BodyLimit:
    """Starlette has one too, but it answers in plain text and does not say what the limit is."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def limited_receive() -> Message:
            nonlocal received
            if received or int(Headers(scope=scope).get("content-length", 0)) <= MAX_BODY_BYTES:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= MAX_BODY_BYTES:
                    return message
            raise HTTPException(413, TOO_LARGE)

        await self._app(scope, limited_receive if scope["type"] == "http" else receive, send)


class RequestCounter:
    """Counts and times the requests to classify."""

    def __init__(self, app: ASGIApp, metrics: ServerMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def counting_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.requests.labels(message["status"]).inc()
                self._metrics.seconds.observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, counting_send if scope.get("path") == "/" else send)
