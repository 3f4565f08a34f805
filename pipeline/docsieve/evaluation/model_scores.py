"""A trained model's scores: of each source alone and of the whole, on its held-out rows and on the test split."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from docsieve.cascade.selection import Choices
from docsieve.cascade.trained_model import WHOLE, TrainedModel, TrainedSources
from docsieve.classifier.classifier import Classifier
from docsieve.corpus.shards import Shard
from docsieve.corpus.splits import SPLITS
from docsieve.engine.choice import RAY_ABOVE_BYTES
from docsieve.engine.local import LocalEngine
from docsieve.evaluation.costs import measure_costs
from docsieve.evaluation.metrics import Metrics, ScoredPredictions, warn_of_unseen_labels
from docsieve.evaluation.training_result import Part, TrainingResult
from docsieve.progress import log
from docsieve.store.location import Location
from docsieve.training.run import Run


def measure_model(
    model: TrainedModel, final: TrainedSources, choices: Choices, saved: Location, started: float
) -> TrainingResult:
    """`saved` is a copy of the model's folder, and `started` the `time.monotonic` at which training began."""
    run, classifier = model.parts.run, Classifier.load(saved)
    scores = {"validation": held_out_scores(model), "test": scores_on_test(model, final)}
    if scores["test"] and classifier.takes_shortcuts:
        scores["test"]["default"] = _default_on_test(run, saved)
    if test := scores["test"].get("default", scores["test"].get(WHOLE)):
        warn_of_unseen_labels(test)
    costs = (
        measure_costs(classifier, run.corpus, has_exits=run.settings.cascade.enabled and run.settings.uses_ngrams)
        if run.settings.report.costs
        else {}
    )
    diagnostics: dict[str, Any] = {"unlabelled": model.pool} | model.parts.trained.diagnostics()
    if run.settings.report.graph and "graph" not in diagnostics:
        log.warning("report.graph describes PaSIG's graph, which %s does not have.", run.settings.model)
    return TrainingResult(
        model_id=classifier.manifest.model_id,
        several_labels=classifier.manifest.decision.several,
        rows={split: run.corpus.rows(split) for split in SPLITS},
        left_out=run.corpus.left_out,
        validation=scores["validation"].get(WHOLE),
        test=test,
        accuracy_alone={
            split: {name: found[name].accuracy for name in model.parts.names}
            for split, found in scores.items()
            if found
        },
        parts={
            name: Part.of(found, costs.get(name)) for name, found in (scores["test"] or scores["validation"]).items()
        },
        histories={title: file.read_json() for title, file in model.parts.trained.histories.items()},
        cross_validated=model.is_cross_validated,
        family=choices.family,
        encoder=choices.encoder,
        **diagnostics,
        seconds=round(time.monotonic() - started, 1),
    )


def held_out_scores(model: TrainedModel) -> dict[str, Metrics]:
    """Empty when no rows were held out."""
    return _scores(model, model.held_out.splits, {name: own.held_out for name, own in model.mixes.items()})


def scores_on_test(model: TrainedModel, final: TrainedSources) -> dict[str, Metrics]:
    """`final` are the sources as they are saved. Empty without a test split."""
    logits = final.score("test").logits
    return _scores(model, ["test"], {name: own.mix(logits) for name, own in model.mixes.items()})


def _default_on_test(run: Run, saved: Location) -> Metrics:
    """Through the saved model and its shortcuts, so that the reported scores are those that a user gets."""
    shards = run.corpus.shards["test"]
    if sum(shard.file.info().size for shard in shards) < RAY_ABOVE_BYTES:
        run = replace(run, engine=LocalEngine())
    answers = run.map_with("Classifying the test texts", partial(_start_classifying, saved), shards)
    return ScoredPredictions(run.corpus.truth("test"), pa.concat_tables(answers), run.corpus.labels).metrics()


def _scores(model: TrainedModel, splits: Sequence[str], logits: Mapping[str, np.ndarray]) -> dict[str, Metrics]:
    corpus = model.parts.run.corpus
    if not (truth := [labels for split in splits for labels in corpus.truth(split)]):
        return {}
    answers = {name: model.mixes[name].decision.answers(own, corpus.labels) for name, own in logits.items()}
    return {name: ScoredPredictions(truth, own, corpus.labels).metrics() for name, own in answers.items()}


def _start_classifying(saved: Location) -> Callable[[Shard], pa.Table]:
    classifier = Classifier.load(saved)
    return lambda shard: classifier.classify(shard.texts()).select(["label", "confidence", "certainty"])
