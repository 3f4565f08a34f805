"""`docsieve train`: from labelled files to a saved model."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import scipy

from docsieve.calibration.fusion import fit_fusion
from docsieve.classifier.manifest import Manifest, check_replaceable, write_model
from docsieve.classifier.scores import Scores, answers, mix
from docsieve.config.run import RunOptions
from docsieve.config.settings import Settings, WordSettings
from docsieve.corpus.layout import training_files
from docsieve.corpus.public import fetch
from docsieve.corpus.splits import SPLITS
from docsieve.errors import DocsieveError
from docsieve.features.words import stop_words
from docsieve.models.evidence import Evidence
from docsieve.nightly.drift import Profile
from docsieve.recipes.engines import open_engine
from docsieve.recipes.evidence import fit_evidence
from docsieve.recipes.extras import Extras, measure_extras
from docsieve.recipes.run import Fitted, Run
from docsieve.recipes.sharding import shard_corpus
from docsieve.report.model_page import render_model_page
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.store.on_disk import scratch_folder
from docsieve.training.metrics import Metrics, TrainingResult, count_confusion, warn_of_unseen_labels


@dataclass(frozen=True)
class Scored:
    """A split, as the model saw it."""

    metrics: Metrics
    answers: pa.Table
    parts: dict[str, float]
    """The accuracy of the network alone and of the words alone."""


class Candidate:
    """A model that is trained and mixed, in the cache, and has not seen the test split."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.fitted = _fit_network(run)
        self.evidence = fit_evidence(run) if run.settings.uses_evidence else None
        self.fusion: tuple[float, ...] = (1.0,)
        validation = self._logits("validation")
        if self.evidence:
            self.fusion = fit_fusion(validation[0] if validation else [], run.corpus.classes("validation"))
        self.validation = validation and self._judge("validation", *validation)

    def test(self) -> Scored | None:
        found = self._logits("test")
        return found and self._judge("test", *found)

    def _logits(self, split: str) -> tuple[list[np.ndarray], Scores] | None:
        if not (shards := self.run.corpus.shards[split]):
            return None
        scores = self.fitted.scores(split)
        if not self.evidence:
            return [scores.logits], scores
        evidence = Evidence.read(self.evidence)
        return [scores.logits, np.concatenate([evidence.logits(shard.texts()) for shard in shards])], scores

    def _judge(self, split: str, logits: list[np.ndarray], scores: Scores) -> Scored:
        corpus = self.run.corpus
        table = answers(mix(self.fusion, logits), scores, corpus.labels)
        confusion = count_confusion(corpus.column(split, "label"), table["label"].to_pylist(), corpus.labels)
        classes = corpus.classes(split)
        alone = (float(np.mean(part.argmax(axis=1) == classes)) for part in logits)
        return Scored(Metrics.of(confusion, corpus.labels), table, dict(zip(("network", "words"), alone, strict=False)))


def train(data: Location | None, out: Location, settings: Settings, options: RunOptions) -> TrainingResult:
    """Train on `data`, or on the demo corpus, and save the model at `out`."""
    started = time.monotonic()
    check_replaceable(out)
    _check_word_files(settings.words)
    cache = Cache.at(options.cache_dir)
    files = training_files(data or demo_corpus(cache))
    shared = [cache.root, *(found[0].location for found in files.values())]
    with open_engine(options, shared=shared) as engine:
        model = Candidate(Run(engine, cache, settings, shard_corpus(engine, cache, files, settings)))
        test = model.test()
        extras = measure_extras(model.run, model.fitted)
    if test:
        warn_of_unseen_labels(test.metrics)
    return _save(model, test, extras, out, time.monotonic() - started)


def demo_corpus(cache: Cache) -> Location:
    return cache.stage("demo", 1, scipy.__version__, lambda folder: fetch("demo", folder / "data")) / "data"


def _check_word_files(words: WordSettings) -> None:
    """Before the corpus is read, which may take minutes."""
    stop_words(words.stop_words)
    if words.vectors is not None and not (words.vectors and Location.of(words.vectors).info().is_file):
        raise DocsieveError(f'There is no file "{words.vectors}". --word-vectors names a GloVe or word2vec text file.')


def _fit_network(run: Run) -> Fitted:
    if run.settings.model == "iigat":
        from docsieve.recipes.iigat import fit_iigat

        return fit_iigat(run)
    from docsieve.recipes.pasig import fit_pasig

    return fit_pasig(run)


def _save(model: Candidate, test: Scored | None, extras: Extras, out: Location, seconds: float) -> TrainingResult:
    corpus, settings = model.run.corpus, model.run.settings
    with scratch_folder() as scratch:
        profile = Profile.of(model.validation.answers) if model.validation else Profile()
        (scratch / "profile.json").write_json(profile.to_json())
        places = {**model.fitted.files, "profile.json": scratch / "profile.json"}
        files = dict(_files(places | ({"evidence": model.evidence} if model.evidence else {})))
        manifest = Manifest.describe(corpus.labels, settings, model.fusion, files)
        scored = {"validation": model.validation, "test": test}
        result = TrainingResult(
            model_id=manifest.model_id,
            rows={split: corpus.rows(split) for split in SPLITS},
            left_out=corpus.left_out,
            validation=model.validation.metrics if model.validation else None,
            test=test.metrics if test else None,
            accuracy_alone={split: found.parts for split, found in scored.items() if found},
            histories={title: file.read_json() for title, file in model.fitted.histories.items()},
            seconds=round(seconds, 1),
            graph=extras.graph,
            text_edges=extras.text_edges,
        )
        metrics, page = json.dumps(asdict(result), indent=2) + "\n", render_model_page(result, settings, extras.plot)
        write_model(out, manifest, files, {"metrics.json": metrics.encode(), "report.html": page.encode()})
    return result


def _files(places: dict[str, Location]) -> Iterator[tuple[str, Location]]:
    for name, place in places.items():
        if place.is_dir():
            names = [info.base_name for info in place.listing() if not info.base_name.startswith(".")]
            yield from _files({f"{name}/{inner}": place / inner for inner in names})
        else:
            yield name, place
