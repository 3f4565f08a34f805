"""Dynamic batching: the requests that arrive while the model is busy form its next batch. None waits for a timer."""

import asyncio
import traceback
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import islice

from docsieve.progress import log
from docsieve.serving.live_model import Answer
from docsieve.serving.metrics import ServerMetrics

MAX_QUEUED_TEXTS = 4096
MAX_QUEUED_CHARACTERS = 32 << 20
_BATCH_TEXTS = 256


class QueueFull(Exception):
    pass


class ModelFailed(Exception):
    pass


@dataclass(frozen=True)
class _Request:
    texts: Sequence[str]
    characters: int
    answer: asyncio.Future[Answer]


class Batcher:
    def __init__(self, answer: Callable[[Sequence[str]], Answer], metrics: ServerMetrics) -> None:
        self._answer, self._metrics = answer, metrics
        self._queue: deque[_Request] = deque()
        self._texts = self._characters = 0
        self._arrived = asyncio.Event()
        metrics.queued.set_function(lambda: self._texts)

    async def submit(self, texts: Sequence[str]) -> Answer:
        request = _Request(texts, sum(map(len, texts)), asyncio.get_running_loop().create_future())
        if self._texts + len(texts) > MAX_QUEUED_TEXTS or self._characters + request.characters > MAX_QUEUED_CHARACTERS:
            raise QueueFull
        self._queue.append(request)
        self._texts += len(texts)
        self._characters += request.characters
        self._arrived.set()
        return await request.answer

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with ThreadPoolExecutor(1, "docsieve-model") as thread:
            task = asyncio.create_task(self._run(thread))
            try:
                yield
            finally:
                task.cancel()

    async def _run(self, thread: Executor) -> None:
        while await self._arrived.wait():
            self._arrived.clear()
            while self._queue:
                await self._settle(self._next_batch(), thread)

    def _next_batch(self) -> list[_Request]:
        """Whole requests, in the order of their arrival."""
        batch: list[_Request] = []
        texts = 0
        while self._queue and (not batch or texts + len(self._queue[0].texts) <= _BATCH_TEXTS):
            batch.append(self._queue.popleft())
            texts += len(batch[-1].texts)
            self._characters -= batch[-1].characters
        self._texts -= texts
        self._metrics.batch_texts.observe(texts)
        return batch

    async def _settle(self, batch: list[_Request], thread: Executor) -> None:
        texts = [text for request in batch for text in request.texts]
        answer = await asyncio.get_running_loop().run_in_executor(thread, self._attempt, texts)
        if answer is None and len(batch) > 1:  # One request's text must not fail the others.
            for request in batch:
                await self._settle([request], thread)
            return
        rankings = iter(answer.rankings if answer else ())
        for request in batch:
            own = list(islice(rankings, len(request.texts)))
            if request.answer.cancelled():
                continue
            if answer:
                request.answer.set_result(replace(answer, rankings=own))
            else:
                request.answer.set_exception(ModelFailed())

    def _attempt(self, texts: Sequence[str]) -> Answer | None:
        try:
            return self._answer(texts)
        except Exception as error:  # Its message may quote a text, so it is left out.
            log.error(
                "The model raised %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )
            return None
