"""`docsieve evaluate`: a saved model's scores on labelled documents. Of the texts, only a few leave the workers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.classifier.manifest import Manifest, read_manifest
from docsieve.config.answering import Answering
from docsieve.config.loading import validated
from docsieve.config.reading import ReadSettings
from docsieve.config.run import RunOptions
from docsieve.corpus.labelled_rows import describe_left_out, group_parts, labelled_rows
from docsieve.corpus.labels import Labelling
from docsieve.corpus.layout import evaluation_files
from docsieve.corpus.reader import Part
from docsieve.corpus.records import EXCERPT_CHARACTERS
from docsieve.corpus.splits import label_key
from docsieve.engine.choice import for_size, open_engine
from docsieve.engine.local import gather
from docsieve.errors import DocsieveError
from docsieve.evaluation.comparison import Comparison, compare
from docsieve.evaluation.metrics import Metrics, ScoredPredictions, warn_of_unseen_labels
from docsieve.evaluation.predictions import Predictions
from docsieve.nightly.tasks import text_bytes
from docsieve.progress import log, progress
from docsieve.store.location import Location

MOST_MISTAKES = 20
_TASK_BYTES = 256 << 10


@dataclass(frozen=True)
class Mistake:
    id: str | None
    source: str
    row: int
    truth: list[str]
    predicted: list[str]
    certainty: float
    text: str
    """Its start."""


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    several_labels: bool
    left_out: Counter[str]
    mistakes: list[Mistake]
    """The most confident first."""
    against: Comparison | None


@dataclass(frozen=True)
class _Scored:
    rows: pa.Table
    """The answers, with `id`, `source`, `row` and the `truth` cell."""
    mistakes: list[Mistake]
    left_out: Counter[str]


def evaluate(
    model: Location,
    labelled: Location,
    reading: Mapping[str, Any],
    options: RunOptions,
    answering: Answering | None = None,
    against: Location | None = None,
) -> Evaluation:
    """`reading` overrides the columns that the model remembers. `against` is a model, or a file of predictions."""
    manifest = read_manifest(model)
    settings = _reading(manifest, reading)
    labelling = Labelling(manifest.decision.several or bool(settings.label_separator), settings.label_separator)
    score = partial(_score, labelled, labelling, options, answering or Answering())
    # The other side is opened first, so that a mistake in it shows at once.
    other: Manifest | Predictions | None = None
    if against:
        is_model = against.is_dir() and (against / "config.json").exists()
        other = read_manifest(against) if is_model else Predictions.read(against, settings, labelling)
    scored = score(settings, model, manifest)
    if scored.left_out:
        log.warning("%s", describe_left_out(scored.left_out))
    truth = labelling.read(scored.rows["truth"].to_pylist())
    marked = ScoredPredictions(truth, scored.rows, manifest.labels)
    metrics, comparison = marked.metrics(), None
    warn_of_unseen_labels(metrics)
    if against and other:
        if isinstance(other, Manifest):  # It reads its own text columns, beside our labels.
            theirs = _reading(other, {**reading, "label_column": settings.label_column})
            other = Predictions.of(against, score(theirs, against, other).rows)
        answers = other.aligned(scored.rows)
        _check_labels(against, answers, {label for own in (*truth, manifest.labels) for label in own})
        comparison = compare(marked, ScoredPredictions(truth, answers, manifest.labels))
    return Evaluation(metrics, labelling.several, scored.left_out, scored.mistakes, comparison)


def _reading(manifest: Manifest, given: Mapping[str, Any]) -> ReadSettings:
    remembered = manifest.reading.model_dump(include={"text_columns", "label_column", "label_separator"})
    return validated(ReadSettings, {**remembered, **given})


def _check_labels(place: Location, answers: pa.Table, known: set[str]) -> None:
    """Labels of another naming would all count as mistakes, and look like a win."""
    keys, given = set(map(label_key, known)), Counter(pc.list_flatten(answers["label"]).to_pylist())
    foreign = Counter({label: count for label, count in given.items() if label_key(label) not in keys})
    names = ", ".join(repr(label[:40]) for label, _ in foreign.most_common(5)) or "none at all"
    if 2 * foreign.total() >= given.total():
        raise DocsieveError(
            f"The labels from {place} are mostly not those of the labelled rows: {names}. Give both the same names, "
            "or pass --label-separator if a text may have several."
        )
    if foreign:
        log.warning("Labels from %s that the labelled rows lack count as its mistakes: %s", place, names)


def _score(
    labelled: Location,
    labelling: Labelling,
    options: RunOptions,
    answering: Answering,
    settings: ReadSettings,
    model: Location,
    manifest: Manifest,
) -> _Scored:
    files = evaluation_files(labelled)
    groups = group_parts(files, settings, _TASK_BYTES)
    options = for_size(options, sum(map(text_bytes, files)))
    with (
        open_engine(options, read_only=True, shared=[manifest.folder(model), files[0].location]) as engine,
        progress("Evaluating") as report,
    ):
        setup = partial(_start, model, manifest.model_id, settings, labelling, answering)
        scored = _joined(gather(engine.map_with(setup, groups), len(groups), report))
    if not len(scored.rows):
        raise DocsieveError(f"No row of {labelled} has both a text and a label. {describe_left_out(scored.left_out)}")
    return scored


def _start(
    model: Location, model_id: str, settings: ReadSettings, labelling: Labelling, answering: Answering
) -> Callable[[Sequence[Part]], _Scored]:
    from docsieve.classifier.classifier import Classifier

    classifier = Classifier.load(model, exact=answering.exact, budget=answering.budget, expect_id=model_id)

    def score(rows: pa.Table) -> _Scored:
        answers = classifier.classify(rows["text"]).select(["label", "confidence", "certainty"])
        truth = labelling.read(rows["label"].to_pylist())
        wrong = np.flatnonzero(~ScoredPredictions(truth, answers, classifier.labels).right)
        worst = wrong[np.argsort(-answers["certainty"].to_numpy()[wrong], kind="stable")[:MOST_MISTAKES]]
        mistakes = []
        for number in worst.tolist():
            place = (rows[name][number].as_py() for name in ("id", "source", "row"))
            label, certainty = (answers[name][number].as_py() for name in ("label", "certainty"))
            text = pc.utf8_slice_codeunits(rows["text"][number], 0, EXCERPT_CHARACTERS).as_py()
            predicted = label if isinstance(label, list) else [label]
            mistakes.append(Mistake(*place, truth[number], predicted, certainty, text))  # type: ignore[call-arg]
        places = ["id", "source", "row"]
        columns = [*answers.columns, *rows.select([*places, "label"]).columns]
        table = pa.table(columns, [*answers.column_names, *places, "truth"])
        return _Scored(table, mistakes, Counter())

    def score_parts(parts: Sequence[Part]) -> _Scored:
        left_out = Counter[str]()
        scored = _joined(list(map(score, labelled_rows(parts, settings, left_out))))
        return _Scored(scored.rows, scored.mistakes, left_out)

    return score_parts


def _joined(pieces: Sequence[_Scored]) -> _Scored:
    tables = [piece.rows for piece in pieces if len(piece.rows)]
    mistakes = sorted((found for piece in pieces for found in piece.mistakes), key=lambda found: -found.certainty)
    left_out = sum((piece.left_out for piece in pieces), Counter[str]())
    return _Scored(pa.concat_tables(tables) if tables else pa.table({}), mistakes[:MOST_MISTAKES], left_out)
