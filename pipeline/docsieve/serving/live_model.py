"""The model that answers, which follows its folder through promotions and rollbacks."""

import gc
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from docsieve.classifier.classifier import Classifier, to_arrow
from docsieve.classifier.manifest import read_manifest
from docsieve.config.answering import Answering
from docsieve.progress import log
from docsieve.serving.metrics import ServerMetrics
from docsieve.serving.protocol import Score, ranked_scores
from docsieve.store.location import Location

POLL_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 30.0


@dataclass(frozen=True)
class Answer:
    model_id: str
    rankings: list[list[Score]]
    """One for each text."""


class LiveModel:
    def __init__(self, where: str, answering: Answering, metrics: ServerMetrics) -> None:
        self._where, self._first_folder, self._metrics = where, Location.of(where), metrics
        self._options: dict[str, Any] = answering.model_dump() | {"top": sys.maxsize}  # Every class.
        self._load()

    def answer(self, texts: Sequence[str]) -> Answer:
        classifier = self.classifier  # Read once, so that one model answers all of them.
        rankings = ranked_scores(classifier.classify(to_arrow(texts)))
        for ranking in rankings:
            self._metrics.predictions.labels(ranking[0]["label"]).inc()
        return Answer(classifier.manifest.model_id, rankings)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Take up each new model in the background. The old one answers until the new one is loaded and warm."""
        stop = threading.Event()
        follower = threading.Thread(target=self._follow, args=[stop], name="docsieve-follower")
        follower.start()
        try:
            yield
        finally:
            stop.set()
            follower.join()

    def _follow(self, stop: threading.Event) -> None:
        seconds = POLL_SECONDS
        while not stop.wait(seconds):
            stale = not self._refresh()  # It may be half copied, so it is tried again, less and less often.
            self._metrics.stale.set(stale)
            seconds = min(2 * seconds, _LONGEST_RETRY_SECONDS) if stale else POLL_SECONDS

    def _refresh(self) -> bool:
        """Whether the folder's model is now the one that answers."""
        serving = self.classifier.manifest.model_id
        try:
            if read_manifest(self._folder()).model_id != serving:
                self._load()
                gc.collect()  # The old model's weights, which a server that allocates little would keep for long.
        except Exception as error:  # Whatever is wrong with the new model, the old one still works.
            log.error("Model %s goes on answering, as the one in %s failed to load: %s", serving, self._where, error)
            return False
        return True

    def _folder(self) -> Location:
        """A local path is resolved each time, since a deployment may switch a symbolic link."""
        return Location.of(self._where) if self._first_folder.is_local else self._first_folder

    def _load(self) -> None:
        classifier = Classifier.load(self._folder(), **self._options)
        classifier.warm_up()
        self.classifier = classifier
        self._metrics.model.info({"id": classifier.manifest.model_id})
        log.info("Model %s is answering.", classifier.manifest.model_id)
