"""The routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from docsieve.corpus.records import is_blank
from docsieve.serving.access import AccessControl
from docsieve.serving.batcher import Batcher, ModelFailed, QueueFull
from docsieve.serving.live_model import LiveModel
from docsieve.serving.metrics import ServerMetrics
from docsieve.serving.middleware import BodyLimit, RequestCounter
from docsieve.serving.protocol import MAX_TEXTS_IN_A_REQUEST, TOO_LARGE, Error, Health, Parameters, Query, Score

_EXAMPLE = 'Send JSON such as {"inputs": "a text"}, with the header `Content-Type: application/json`.'
_REFUSALS = {
    400: "The body is not UTF-8, or is nested too deeply.",
    401: "The token is missing or wrong.",
    403: "The server has no token, and was not addressed as localhost.",
    413: TOO_LARGE,
    422: "The body is not a query, or a text is blank.",
    429: "The queue is full. Try again shortly.",
}


def create_app(model: LiveModel, metrics: ServerMetrics, token: str | None) -> FastAPI:
    batcher = Batcher(model.answer, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with model.following():
            async with batcher.running():
                yield

    app = FastAPI(
        title="docsieve",
        summary="Text classification, in Hugging Face's protocol.",
        version="1",
        lifespan=lifespan,
        docs_url=None,  # These two pages load scripts from other sites.
        redoc_url=None,
        telemetry={"logs": False},  # They would record exceptions' messages, which may quote a text.
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse_invalid},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(BodyLimit)
    app.add_middleware(AccessControl, token=token)
    app.add_middleware(RequestCounter, metrics=metrics)  # The last is the outermost.
    refusals: dict[int | str, Any] = {code: {"model": Error, "description": why} for code, why in _REFUSALS.items()}

    @app.post("/", response_model=list[list[Score]], responses=refusals)
    async def classify(query: Query) -> Response:
        """For each text, the labels from the most probable down. The header `X-Model-Id` names the model."""
        texts, parameters = [query.inputs] if isinstance(query.inputs, str) else query.inputs, query.parameters
        _check(texts, parameters, model.classifier.manifest.decision.several)
        try:
            answer = await batcher.submit(texts)
        except QueueFull:
            raise HTTPException(429, _REFUSALS[429], {"Retry-After": "1"}) from None
        except ModelFailed:
            raise HTTPException(500, "The model failed on this request. The server's log says where.") from None
        top_k = parameters.top_k if parameters else None
        body = to_json([ranking[:top_k] for ranking in answer.rankings])
        return Response(body, media_type="application/json", headers={"X-Model-Id": answer.model_id})

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> Health:
        """It answers once the model is loaded, and needs no token."""
        return {"status": "ok", "model": model.classifier.manifest.model_id}

    @app.get(
        "/metrics",
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}, 401: refusals[401], 403: refusals[403]},
    )
    async def prometheus_metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    if token:
        description = app.openapi()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
    return app


def _check(texts: list[str], parameters: Parameters | None, several_labels: bool) -> None:
    if len(texts) > MAX_TEXTS_IN_A_REQUEST:
        raise HTTPException(413, TOO_LARGE)
    if not texts:
        raise HTTPException(422, f"inputs is an empty list. {_EXAMPLE}")
    for position, text in enumerate(texts):
        if is_blank(text):
            raise HTTPException(422, f"Text {position} is blank. Leave it out.")
    own = "sigmoid" if several_labels else "softmax"
    if parameters and parameters.function_to_apply not in (None, own):
        raise HTTPException(422, f"This model's scores are calibrated for {own}. Leave function_to_apply out.")


async def _refuse(_: Request, error: HTTPException) -> Response:
    """Under `error`, which is where Hugging Face's clients look."""
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _refuse_invalid(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer would repeat the body, which a proxy or a client may then log."""
    first = error.errors()[0]
    field = ".".join(part for part in first["loc"] if part in Query.model_fields | Parameters.model_fields)
    return JSONResponse({"error": f"{field or 'The body'}: {first['msg']}. {_EXAMPLE}"}, 422)
