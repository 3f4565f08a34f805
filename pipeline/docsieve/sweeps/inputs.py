"""Turning a sweep's points into trials. The driver puts in the cache whatever only its own disk may have."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import pyarrow.compute as pc

from docsieve.cascade.selection import as_family, with_encoder
from docsieve.config.loading import resolve
from docsieve.config.settings import Settings
from docsieve.config.sweep import Point, Sweep
from docsieve.corpus.demo import SUBPACKAGES
from docsieve.corpus.layout import training_files
from docsieve.corpus.sharding import demo_corpus, shard_corpus
from docsieve.encoder.pretrained import pretrained
from docsieve.engine.local import Engine, LocalEngine
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store.cache import Cache
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.sweeps.trials import Trial
from docsieve.text.stop_words import stop_words
from docsieve.training.run import Run

_DEMO = "demo:"


class TrialMaker:
    def __init__(self, sweep: Sweep, cache: Cache) -> None:
        self._sweep, self._cache = sweep, cache
        self.files = {name: training_files(_data_set(where, cache)) for name, where in sweep.data.items()}
        self._known: dict[Hashable, Any] = {}

    def __call__(self, point: Point, data: str, seed: int, engine: Engine | None = None) -> Trial:
        settings = self._sweep.settings_at(point, seed)
        corpus = self._once(
            (data, settings.data, settings.split),
            lambda: shard_corpus(engine or LocalEngine(), self._cache, self.files[data], settings),
        )
        if not corpus.rows("validation"):
            raise DocsieveError(f"{data} is too small to have a validation split, by which trials are ranked.")
        run = as_family(Run(engine or LocalEngine(), self._cache, settings, corpus), settings.family_name)
        encoder = self._once(
            (
                data,
                settings.data,
                settings.split,
                settings.encoder,
                settings.preset,
                settings.family,
                settings.words.vectors,
            ),
            lambda: with_encoder(run)[0].settings.encoder,
        )
        settings = run.settings.model_copy(update={"encoder": encoder})
        return Trial(data, corpus, resolve(settings.model_dump(), self._cached_files(settings)), self._sweep.study)

    def _cached_files(self, settings: Settings) -> dict[str, str]:
        """Each setting that names a file in use, and the cache's copy, whose name also stands for its content."""
        words, edges = settings.words, settings.text_edges
        links_texts = settings.uses_text_edges and settings.family.encoder
        named: dict[str, tuple[Callable[[Cache, str], Location], str | None]] = {
            "encoder.name": (pretrained, settings.encoder.name if not words.vectors else None),
            "text_edges.encoder": (pretrained, edges.encoder or settings.encoder.name if links_texts else None),
            "words.vectors": (_cached_vectors, words.vectors),
            "words.stop_words": (_cached_stop_words, words.stop_words),
        }
        return {
            key: str(self._once((copy, name), partial(copy, self._cache, name)))
            for key, (copy, name) in named.items()
            if name
        }

    def _once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """An error is remembered too: a name that the hub lacks is not asked for again by each trial."""
        if key not in self._known:
            try:
                self._known[key] = make()
            except DocsieveError as error:
                if isinstance(error, TemporaryError):
                    raise
                self._known[key] = error
        if isinstance(self._known[key], DocsieveError):
            raise self._known[key]
        return self._known[key]


def _data_set(where: str, cache: Cache) -> Location:
    """A path, a URI, or `demo:signal,stats` for those classes of the demo corpus."""
    if not where.startswith(_DEMO):
        return Location.of(where)
    labels = sorted(label.strip() for label in where.removeprefix(_DEMO).split(","))
    if not set(labels) <= set(SUBPACKAGES):
        raise DocsieveError(f"{where} must name classes of the demo corpus, out of {','.join(SUBPACKAGES)}.")

    def build(folder: Location) -> None:
        for name in ("train.parquet", "test.parquet"):
            table = (demo_corpus(cache) / name).read_table()
            (folder / "data" / name).write_table(table.filter(pc.field("label").isin(labels)))

    return cache.stage("demo", 1, [demo_corpus(cache).parent.name, labels], build) / "data"


def _cached_vectors(cache: Cache, name: str) -> Location:
    if not (file := Location.of(name)).info().is_file:
        raise DocsieveError(f"There is no file at {file}. words.vectors names a GloVe or word2vec text file.")
    inputs = [file.name, file_digest(file)]
    return cache.stage("word-file", 1, inputs, lambda folder: file.copy_to(folder / file.name)) / file.name


def _cached_stop_words(cache: Cache, name: str) -> Location:
    text = "\n".join(stop_words(name))
    return cache.stage("stop-words", 1, text, lambda folder: (folder / "words").write_bytes(text.encode())) / "words"
