"""Where labelling tools keep the text and the label, in the nested objects that they export.

This only finds the cells. What a label cell means is the matter of `labels.py`.
"""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from docsieve.corpus.columns import LABEL, Columns, looks_like_a_name, plain
from docsieve.corpus.records import FileError, Record

FIELD_HOLDERS = ("data", "fields", "inputs")
"""Label Studio, Argilla 2 and Argilla 1 keep a task's own columns under these keys."""

_LABEL_HOLDERS = ("accept", "cats", "annotation")  # Prodigy, spaCy and Argilla 1.
_ANNOTATIONS = ("annotations", "completions")  # Label Studio, since and before its version 1.
_RESPONSES = ".responses"
_DOCCANO_MARK = "Comments"  # A list, in every row that doccano exports.
_MAX_DEPTH = 3
_ROWS_TO_FIND_COLUMNS = 10_000


def has_annotations(names: Collection[str]) -> bool:
    """Whether a row with these columns may have its label elsewhere than in the label column."""
    known = (*_LABEL_HOLDERS, *_ANNOTATIONS, "responses", _DOCCANO_MARK)
    return any(name in known or name.endswith(_RESPONSES) for name in names)


def flatten(row: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """The row, with a dotted name such as `meta.topic` for each nested value, and plain names for a tool's columns."""
    flat: dict[str, Any] = {}
    for holder in FIELD_HOLDERS:
        if isinstance(fields := row.get(holder), dict):
            flat |= {str(name): value for name, value in fields.items() if plain(str(name)) != "id"}
    flat |= _dotted(row, "", _MAX_DEPTH) | row
    for holder in _LABEL_HOLDERS:
        # In Prodigy's choice interface, `label` is only the heading above the options.
        if holder in row and (flat.get("label") is None or (holder == "accept" and "options" in row)):
            flat["label"] = row[holder]
    if _is_not_annotated(row, flat.get("label")):
        flat["label"] = None
    answers = _label_studio(row, columns) | _argilla(row)
    # A question may share its name with a field, as one that corrects the text does.
    return flat | {name: own for name, own in answers.items() if all(name != text.name for text in columns.texts)}


def require_keys(records: Iterable[Record], columns: Columns) -> None:
    """Refuse a file whose first objects all lack a required column. It reads no further than it has to."""
    missing = columns.missing([])
    names: dict[str, None] = {}
    for record in islice(records, _ROWS_TO_FIND_COLUMNS):
        if isinstance(record, dict) and not (flat := flatten(record, columns)).keys() <= names.keys():
            names |= dict.fromkeys(flat)
            if not (missing := [column for column in columns.missing(flat) if column in missing]):
                return
    if names and missing:
        raise columns.not_found(missing[0], sorted(names, key=lambda name: "." in name))


def _is_not_annotated(row: dict[str, Any], label: Any) -> bool:
    """doccano writes an empty list for a row that nobody has seen, and Argilla 1 keeps a discarded record's label."""
    if isinstance(row.get(_DOCCANO_MARK), list):
        return label == []
    return "annotation" in row and row.get("status") == "Discarded"


def _dotted(row: dict[str, Any], prefix: str, depth: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in row.items():
        found[f"{prefix}{name}"] = value
        if items := _objects(value):  # A name within a list of objects gives a list.
            value = {key: [item.get(key) for item in items] for key in islice(items[0], 100)}
        if depth and isinstance(value, dict):
            found |= _dotted(value, f"{prefix}{name}.", depth - 1)
    return found


def _label_studio(row: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """The annotations as `label`, and under the name of each control, the annotations with only its results."""
    holder = next((name for name in _ANNOTATIONS if name in row), None)
    if not holder or not isinstance(row.get("data"), dict):
        return {}
    annotations = _objects(row[holder])
    by_control: dict[str, list[dict[str, Any]]] = {}
    for annotation in annotations:
        results: dict[str, list[dict[str, Any]]] = {}
        for result in _objects(annotation.get("result")):
            results.setdefault(str(result.get("from_name")), []).append(result)
        for control, own in results.items():
            by_control.setdefault(control, []).append(annotation | {"result": own})
    questions = [name for name, own in by_control.items() if own[0]["result"][0].get("type") in ("choices", "taxonomy")]
    if len(questions) > 1 and "label" not in by_control and [column.name for column in columns.labels] == ["label"]:
        names = ", ".join(filter(looks_like_a_name, questions))
        raise FileError(
            f"The annotations in {columns.source} answer several questions: {names}. Name one with {LABEL}."
        )
    return {"label": annotations or None} | by_control


def _argilla(row: dict[str, Any]) -> dict[str, Any]:
    """Under each question's name, its answers: one object with a `value` for each annotator."""
    responses = row.get("responses")
    answers = dict(responses) if isinstance(responses, dict) and "fields" in row else {}
    for name, values in row.items():
        if name.endswith(_RESPONSES):
            statuses = row.get(f"{name}.status")
            own = [{"value": value, "user_id": None} for value in values] if isinstance(values, list) else []
            for answer, status in zip(own, statuses if isinstance(statuses, list) else [], strict=False):
                answer["status"] = status
            answers[name.removesuffix(_RESPONSES)] = own
    return {question: own or None for question, own in answers.items()}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
