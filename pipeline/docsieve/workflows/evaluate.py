"""`docsieve evaluate`: a saved model's scores on labelled documents that are new to it, alone or beside another's."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from docsieve.classifier.manifest import CONFIG_FILE, Manifest
from docsieve.classifier.versions import find_manifest
from docsieve.config.answering import Answering
from docsieve.config.loading import validated
from docsieve.config.reading import ReadSettings
from docsieve.config.run import RunOptions
from docsieve.corpus.classes import quoted
from docsieve.corpus.files import InputFile
from docsieve.corpus.hashes import text_hashes
from docsieve.corpus.label_map import LabelMap, joint_label_map
from docsieve.corpus.labelled_rows import describe_left_out, group_parts, labelled_rows
from docsieve.corpus.labels import label_key
from docsieve.corpus.layout import evaluation_files
from docsieve.corpus.reader import Part
from docsieve.engine.choice import for_size, open_engine
from docsieve.engine.local import gather
from docsieve.errors import DocsieveError
from docsieve.evaluation.comparison import Comparison, compare
from docsieve.evaluation.metrics import Metrics, ScoredPredictions, label_lists, warn_of_unseen_labels
from docsieve.evaluation.predictions import Predictions, loose_text_keys
from docsieve.evaluation.seen import SEEN_FILE, SeenTexts
from docsieve.evaluation.truth import Truth, places_of
from docsieve.evaluation.verdict import Side, reason_to_withhold
from docsieve.nightly.ledger import answers_with_hashes
from docsieve.nightly.output import Output
from docsieve.nightly.tasks import text_bytes
from docsieve.progress import log, progress
from docsieve.store.location import Location

MOST_MISTAKES = 20
_TASK_BYTES = 256 << 10
_REMEMBERED = {"text_columns", "label_column", "label_separator"}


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
    """On the same rows as `against.other`, with the classes named in the same way."""
    several_labels: bool
    left_out: Counter[str]
    mistakes: list[Mistake]
    """The most confident first."""
    against: Comparison | None


@dataclass(frozen=True)
class _Model:
    place: Location
    manifest: Manifest
    reading: ReadSettings

    @classmethod
    def open(cls, place: Location, model_id: str | None, given: Mapping[str, Any]) -> _Model:
        manifest = find_manifest(place, model_id)
        return cls(
            place, manifest, validated(ReadSettings, {**manifest.reading.model_dump(include=_REMEMBERED), **given})
        )

    @property
    def training_unknown(self) -> bool:
        return SEEN_FILE not in self.manifest.files


@dataclass(frozen=True)
class _Answer:
    labels: list[str]
    confidence: float | list[float] | None = None
    certainty: float | None = None


type _Answers = dict[tuple[str, int], _Answer | None]
"""By source and row number. None for a row that the model was trained on."""


def evaluate(
    model: Location,
    labelled: Location,
    reading: Mapping[str, Any],
    options: RunOptions,
    answering: Answering | None = None,
    against: Location | None = None,
    *,
    model_id: str | None = None,
    against_id: str | None = None,
) -> Evaluation:
    """`reading` overrides the columns that the model remembers. `against` is a model, or a file of predictions.

    The ids name kept versions, in place of the live ones. Whatever can be refused is, before a text is classified.
    """
    ours = _Model.open(model, model_id, reading)
    other = against and _open_other(against, against_id, ours, reading)
    models = [ours, other] if isinstance(other, _Model) else [ours]
    rename = joint_label_map([own.manifest.label_map for own in models], ours.manifest.labels)
    classes, several = rename(ours.manifest.labels), ours.manifest.decision.several

    files = evaluation_files(labelled)
    text_keys = other.text_keys if isinstance(other, Predictions) else loose_text_keys
    truth = Truth.read(files, ours.reading, several, text_keys).renamed(rename)
    truth.check_classes(classes, ours.reading)
    classify = partial(_classify, files, options, answering or Answering())
    their_answers: _Answers = {}
    if other:
        their_answers = classify(other) if isinstance(other, _Model) else _paired(other, truth, rename, classes)
    answers = classify(ours)

    truth = _answered(truth, answers, "this model")
    gained = 0
    if other:
        truth = _answered(truth, their_answers, "the other")
    if isinstance(other, _Model):
        truth, gained = _without_new_classes(truth, answers, rename, classes, rename(other.manifest.labels))
    if truth.left_out:
        log.warning("%s", describe_left_out(truth.left_out))
    if ours.training_unknown:
        log.warning("%s has no record of its training texts, so any among these rows are scored too.", model)

    table = _table(truth, answers, rename, with_confidence=len(classes) == len(ours.manifest.labels))
    scored = ScoredPredictions(truth.labels, table, classes)
    metrics, comparison = scored.metrics(), None
    warn_of_unseen_labels(metrics)
    if other:
        their_table = _table(truth, their_answers, rename, with_confidence=False)
        theirs = ScoredPredictions(truth.labels, their_table, classes)
        sides = _side(ours, table, scored, rename), _side(other, their_table, theirs, rename)
        comparison = replace(compare(scored, theirs), right_in_new_classes=gained)
        if reason := reason_to_withhold(truth.labels, *sides):
            comparison = replace(comparison, withheld=reason, significant=False)
    several = several or any(len(own) != 1 for own in truth.labels)
    return Evaluation(metrics, several, truth.left_out, _mistakes(truth, answers, rename, scored.right), comparison)


def _open_other(place: Location, model_id: str | None, ours: _Model, given: Mapping[str, Any]) -> _Model | Predictions:
    """A model reads its own text columns, beside our labels."""
    if place.is_dir() and (place / CONFIG_FILE).exists():
        return _Model.open(place, model_id, {**given, "label_column": ours.reading.label_column})
    if place.is_dir() and (output := Output(place)).holds_results():
        return Predictions.of_output(place, answers_with_hashes(output), text_hashes)
    return Predictions.read(place, ours.reading, ours.manifest.decision.several)


def _paired(predictions: Predictions, truth: Truth, rename: LabelMap, classes: list[str]) -> _Answers:
    """Labels of another naming would all count as mistakes, and look like a win."""
    found = {place: own for place, own in zip(truth.places, predictions.paired(truth), strict=True) if own is not None}
    known = set(map(label_key, {label for own in (*truth.labels, classes) for label in own}))
    given = Counter(label for own in rename.each(found.values()) for label in own)
    foreign = Counter({label: count for label, count in given.items() if label_key(label) not in known})
    names = quoted((label for label, _ in foreign.most_common()), 5) or "none at all"
    too_many = not truth.labelling.several and 2 * sum(len(own) > 1 for own in found.values()) > len(found)
    if too_many or 2 * foreign.total() >= given.total():
        raise DocsieveError(
            f"The labels from {predictions.place} are mostly not those of the labelled rows: "
            f"{'lists of several' if too_many else names}. Give both the same names, or pass --label-separator if a "
            "text may have several."
        )
    if foreign:
        log.warning("Labels from %s that the labelled rows lack count as its mistakes: %s", predictions.place, names)
    return {place: _Answer(own) for place, own in found.items()}


def _classify(files: list[InputFile], options: RunOptions, answering: Answering, model: _Model) -> _Answers:
    groups = group_parts(files, model.reading, _TASK_BYTES)
    options = for_size(options, sum(map(text_bytes, files)))
    with (
        open_engine(options, read_only=True, shared=[model.manifest.folder(model.place), files[0].location]) as engine,
        progress("Evaluating") as report,
    ):
        found = gather(engine.map_with(partial(_start_classifying, model, answering), groups), len(groups), report)
    return {place: answer for answers in found for place, answer in answers.items()}


def _start_classifying(model: _Model, answering: Answering) -> Callable[[Sequence[Part]], _Answers]:
    from docsieve.classifier.classifier import Classifier

    manifest, folder = model.manifest, model.manifest.folder(model.place)
    manifest.verify(folder, manifest.files.keys() & {SEEN_FILE})
    classifier = Classifier.load(
        model.place, exact=answering.exact, budget=answering.budget, expect_id=manifest.model_id
    )
    seen = SeenTexts.read(folder)

    def classify(parts: Sequence[Part]) -> _Answers:
        answers: _Answers = {}
        for rows in labelled_rows(parts, model.reading, Counter()):
            answers |= dict.fromkeys(places_of(rows))
            if len(new := rows.filter(~seen.contains(rows["text"].combine_chunks())) if seen else rows):
                table = classifier.classify(new["text"])
                columns = label_lists(table["label"]), table["confidence"].to_pylist(), table["certainty"].to_pylist()
                answers |= zip(places_of(new), map(_Answer, *columns, strict=True), strict=True)
        return answers

    return classify


def _answered(truth: Truth, answers: _Answers, who: str) -> Truth:
    truth = truth.without(
        np.array([place not in answers for place in truth.places]), f"{who} has no answer for its text"
    )
    return truth.without(np.array([answers[place] is None for place in truth.places]), f"{who} was trained on it")


def _without_new_classes(
    truth: Truth, answers: _Answers, rename: LabelMap, ours: list[str], theirs: list[str]
) -> tuple[Truth, int]:
    """Leaves out the rows of classes that only our model has, and counts those of them that it gets right."""
    new = set(map(label_key, ours)) - set(map(label_key, theirs))
    dropped = np.array([not new.isdisjoint(map(label_key, own)) for own in truth.labels])
    if not dropped.any():
        return truth, 0
    if dropped.all():
        raise DocsieveError(
            f"The other model has none of the labelled rows' classes, such as {quoted(truth.labels[0])}. "
            "If they were renamed, train the newer model with --label-map."
        )
    right = ScoredPredictions(truth.labels, _table(truth, answers, rename, with_confidence=False), ours).right
    return truth.without(dropped, "the other model lacks its class"), int(right[dropped].sum())


def _for_rows(truth: Truth, answers: _Answers) -> list[_Answer]:
    return [answer for place in truth.places if (answer := answers[place])]


def _table(truth: Truth, answers: _Answers, rename: LabelMap, *, with_confidence: bool) -> pa.Table:
    """The answers as `ScoredPredictions` takes them. A confidence says nothing of a class that was merged since."""
    found = _for_rows(truth, answers)
    table = pa.table({"label": pa.array(rename.each(own.labels for own in found), pa.list_(pa.string()))})
    for name in ("confidence", "certainty") if with_confidence else ():
        table = table.append_column(name, [[getattr(own, name) for own in found]])
    return table


def _side(source: _Model | Predictions, table: pa.Table, scored: ScoredPredictions, rename: LabelMap) -> Side:
    answers = label_lists(table["label"])
    if isinstance(source, Predictions):
        return Side(str(source.place), answers, scored.right, None, pairing_unchecked=source.keys is None)
    return Side(str(source.place), answers, scored.right, rename(source.manifest.labels), source.training_unknown)


def _mistakes(truth: Truth, answers: _Answers, rename: LabelMap, right: np.ndarray) -> list[Mistake]:
    found = _for_rows(truth, answers)
    worst = sorted(np.flatnonzero(~right).tolist(), key=lambda row: -(found[row].certainty or 0))[:MOST_MISTAKES]
    rows = truth.rows.drop_columns("key").take(pa.array(worst, pa.int64())).to_pylist()
    return [
        Mistake(**row, truth=truth.labels[n], predicted=rename(found[n].labels), certainty=found[n].certainty or 0)
        for n, row in zip(worst, rows, strict=True)
    ]
