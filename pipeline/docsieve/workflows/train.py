"""`docsieve train`: from labelled files to a saved model."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pyarrow as pa

from docsieve.cascade.exits import CASCADE_FILE, Cascade
from docsieve.classifier.manifest import Manifest
from docsieve.classifier.versions import check_replaceable, write_model
from docsieve.config.run import RunOptions
from docsieve.config.settings import Settings, WordSettings
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.shards import Shard, sample_rows
from docsieve.corpus.splits import SPLITS
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.choice import RAY_ABOVE_BYTES, for_machine, open_engine
from docsieve.engine.local import LocalEngine
from docsieve.errors import DocsieveError
from docsieve.evaluation.costs import SAMPLE_TEXTS, measure_costs
from docsieve.evaluation.metrics import Metrics, ScoredPredictions, warn_of_unseen_labels
from docsieve.evaluation.training_result import Part, TrainingResult
from docsieve.models.ngrams.model import NgramModel
from docsieve.report.model_page import render_model_page
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.text.words import stop_words
from docsieve.training.run import Run
from docsieve.workflows.candidate import WHOLE, Candidate
from docsieve.workflows.diagnostics import measure_diagnostics
from docsieve.workflows.shortcuts import calibrate

_WORDS_FOR_A_CLASS = 10


def train(data: TrainingData, out: Location, settings: Settings, options: RunOptions) -> TrainingResult:
    """Train on `data`, and save the model at `out`."""
    started = time.monotonic()
    check_replaceable(out)
    _check_word_files(settings.words)
    cache = Cache.at(options.cache_dir)
    # Where workers load the model from before it is published. Named like a stage, so that one left behind is pruned.
    scratch = cache.root / f"saving-{uuid.uuid4().hex}"
    try:
        with open_engine(
            for_machine(options), shared=[cache.root, *(place for place in data.labelled if place.exists())]
        ) as engine:
            model = Candidate(Run(engine, cache, settings, read_corpus(engine, cache, data, settings)))
            return _finish(model, scratch, out, started)
    finally:
        scratch.remove()


def _check_word_files(words: WordSettings) -> None:
    """Before the corpus is read, which may take minutes."""
    stop_words(words.stop_words)
    if words.vectors is not None and not (words.vectors and Location.of(words.vectors).info().is_file):
        raise DocsieveError(f'There is no file "{words.vectors}". --word-vectors names a GloVe or word2vec text file.')


def _finish(model: Candidate, scratch: Location, out: Location, started: float) -> TrainingResult:
    """Everything is fitted before the first look at the test split."""
    run, corpus, whole = model.run, model.run.corpus, model.mixes[WHOLE]
    places = model.fitted.files | calibrate(model, scratch) | ({"evidence": model.evidence} if model.evidence else {})
    files = dict(_files(places))
    manifest = Manifest.describe(corpus.labels, run.settings, whole.fused.fusion, whole.decision, files)
    cascade = Cascade.read(files[CASCADE_FILE]) if CASCADE_FILE in files else Cascade()
    shortcuts = cascade.within(run.settings.cascade.budget) is not None
    if shortcuts or run.settings.report.costs:
        write_model(scratch / "model", manifest, files, {})

    scores = {"validation": model.validation, "test": model.test()}
    test = scores["test"].get(WHOLE)
    if test and shortcuts:
        test = scores["test"]["default"] = _test_default(run, scratch / "model")
    if test:
        warn_of_unseen_labels(test)
    costs = _costs(run, scratch / "model", shortcuts) if run.settings.report.costs else {}
    extras = measure_diagnostics(run, model.fitted)
    result = TrainingResult(
        model_id=manifest.model_id,
        several_labels=whole.decision.several,
        rows={split: corpus.rows(split) for split in SPLITS},
        left_out=corpus.left_out,
        validation=model.validation.get(WHOLE),
        test=test,
        accuracy_alone={
            split: {name: found[name].accuracy for name in model.logits} for split, found in scores.items() if found
        },
        parts={name: Part.of(found, costs.get(name)) for name, found in (scores["test"] or model.validation).items()},
        histories={title: file.read_json() for title, file in model.fitted.histories.items()},
        seconds=round(time.monotonic() - started, 1),
        graph=extras.graph,
        text_edges=extras.text_edges,
    )
    telling = NgramModel.read(model.evidence).telling_words(_WORDS_FOR_A_CLASS) if model.evidence else []
    page = render_model_page(
        result, run.settings, extras.plot, cascade, dict(zip(corpus.labels, telling, strict=False))
    )
    metrics = json.dumps(asdict(result), indent=2) + "\n"
    write_model(out, manifest, files, {"metrics.json": metrics.encode(), "report.html": page.encode()})
    return result


def _test_default(run: Run, model: Location) -> Metrics:
    """Through the saved model itself, so that the reported scores are those that a user gets."""
    shards = run.corpus.shards["test"]
    if sum(shard.file.info().size for shard in shards) < RAY_ABOVE_BYTES:
        run = replace(run, engine=LocalEngine())
    answers = run.map_with("Classifying the test texts", partial(_start_classifying, model), shards)
    return ScoredPredictions(run.corpus.truth("test"), pa.concat_tables(answers), run.corpus.labels).metrics()


def _start_classifying(model: Location) -> Callable[[Shard], pa.Table]:
    from docsieve.classifier.classifier import Classifier

    classifier = Classifier.load(model)
    return lambda shard: classifier.classify(shard.texts()).select(["label", "confidence", "certainty"])


def _costs(run: Run, model: Location, shortcuts: bool) -> dict[str, float]:
    """On texts that the model has not learned, as it is surer, and so quicker, on those that it has."""
    split = next(split for split in reversed(SPLITS) if run.corpus.rows(split))
    texts = run.corpus.texts(split, sample_rows(run.corpus.rows(split), SAMPLE_TEXTS))
    return measure_costs(model, texts.take(np.random.default_rng(0).permutation(len(texts))), shortcuts=shortcuts)


def _files(places: Mapping[str, Location]) -> Iterator[tuple[str, Location]]:
    for name, place in places.items():
        if place.is_dir():
            names = [info.base_name for info in place.listing() if not info.base_name.startswith(".")]
            yield from _files({f"{name}/{inner}": place / inner for inner in names})
        else:
            yield name, place
