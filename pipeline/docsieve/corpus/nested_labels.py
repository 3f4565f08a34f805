"""The labels in the objects that labelling tools write."""

import reprlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from docsieve.errors import DocsieveError

# The key that holds the answer, or the next object on the way to it. The first that an object has is taken.
_ANSWER_KEYS = (
    *("result", "choices", "taxonomy", "rating"),  # Label Studio
    *("accept", "cats"),  # Prodigy and spaCy
    *("classifications", "radio_answer", "checklist_answers"),  # Labelbox
    *("displayName", "class-name"),  # Vertex AI and SageMaker Ground Truth
    *("label", "labels", "category", "categories", "class", "class_name", "name", "value"),
)
_NUMBERED_KEYS = ("label", "value", "rating")  # Their 0 or 1 is a class, and no flag.
_SPAN_KEYS = frozenset({"start", "start_offset", "startOffset", "from_id"})
_ANNOTATOR_KEYS = frozenset({"result", "user_id", "completed_by", "annotator"})
_FLAGS = dict.fromkeys(("1", "1.0", "1.", "true", "yes", "x"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "0.", "false", "no"), False)
_DEEPEST = 12


def as_flag(value: object) -> bool | None:
    """None for anything but a yes or a no."""
    return None if isinstance(value, list | dict) else _FLAGS.get(str(value).strip().lower())


def labels_in(value: Any, depth: int = 0) -> list[str] | None:
    """Empty if the text is in no class, and None if nobody has labelled it."""
    if depth > _DEEPEST:
        raise _not_labels(value)
    match value:
        case None:
            return None
        case dict():
            return _from_object(value, depth + 1)
        case list() | tuple():
            return _from_list([item for item in value if item is not None], depth + 1)
        case set():
            return _from_list(sorted(value, key=str), depth + 1)
    return [_text(value)]


def marked_fields(fields: dict[Any, Any]) -> list[str] | None:
    """The names of the fields that say yes. None if all are empty, or -1 as in the unscored rows of a competition."""
    if _is_blank(fields):
        return None
    flags = {name: as_flag(value) for name, value in _filled(fields).items()}
    if None in flags.values():
        raise _not_labels(fields)
    return [_text(name) for name, flag in flags.items() if flag]


def _filled(fields: dict[Any, Any]) -> dict[Any, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "")}


def _is_blank(fields: dict[Any, Any]) -> bool:
    return all(value in (-1, "-1") for value in _filled(fields).values())


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).encode(errors="replace").decode()


def _from_object(fields: dict[Any, Any], depth: int) -> list[str] | None:
    if fields.get("was_cancelled") or fields.get("status") in ("discarded", "draft"):
        return None
    filled = _filled(fields)
    # In {"id": 1, "name": "yes"}, "yes" is the class.
    has_answer = any(key in _NUMBERED_KEYS or (key in _ANSWER_KEYS and isinstance(fields[key], str)) for key in fields)
    if _is_blank(fields) or (None not in map(as_flag, filled.values()) and not has_answer):
        return marked_fields(fields)
    if _is_span(fields):
        raise _spans(fields)
    key = next((key for key in _ANSWER_KEYS if key in filled), None)
    if key == "taxonomy" and isinstance(paths := filled[key], list):
        return labels_in(["/".join(map(str, path)) if isinstance(path, list) else path for path in paths], depth)
    if key is None:
        raise _not_labels(fields)
    return (labels_in(filled[key], depth) or None) if key == "result" else labels_in(filled[key], depth)


def _from_list(items: list[Any], depth: int) -> list[str] | None:
    if any(isinstance(item, list | tuple) for item in items):
        spans = all(isinstance(item, list | tuple) and len(item) == 3 and str(item[0]).isdigit() for item in items)
        raise _spans(items) if spans else _not_labels(items)
    objects = [item for item in items if isinstance(item, dict)]
    if objects and all(item.keys() & _ANNOTATOR_KEYS or item.keys() <= {"value", "status"} for item in objects):
        return _majority(labels_in(item, depth) for item in objects)
    if objects and all(isinstance(item.get("score"), int | float) for item in objects):
        threshold = min(0.5, max(item["score"] for item in objects))
        items = [item for item in objects if item["score"] >= threshold]
    if objects and all("from_name" in item for item in objects):  # Label Studio has comments and spans beside them.
        chosen = [item for item in objects if item.get("type") in ("choices", "taxonomy") and not _is_span(item)]
        items = chosen or [item for item in objects if item.get("type") != "textarea"]
    return [label for item in items for label in labels_in(item, depth) or ()]


def _majority(answers: Iterable[list[str] | None]) -> list[str] | None:
    """The answer that most annotators gave. Of equally common ones, the last."""
    votes = Counter(reversed([tuple(sorted(answer)) for answer in answers if answer is not None]))
    return list(votes.most_common(1)[0][0]) if votes else None


def _is_span(fields: dict[Any, Any]) -> bool:
    inner = fields.get("value")
    return any(part.get(key) is not None for part in (fields, inner) if isinstance(part, dict) for key in _SPAN_KEYS)


def _spans(value: Any) -> DocsieveError:
    return DocsieveError(
        "The labels mark spans of a text, as for named entities, and docsieve labels whole texts. "
        f"Name a column of classes with --label-column. One cell has the form {_shape(value)}."
    )


def _not_labels(value: Any) -> DocsieveError:
    return DocsieveError(
        f"Cannot tell the classes in a label of the form {_shape(value)}. Name one column of classes with "
        "--label-column. Several columns, like the fields of an object, are read only if each holds 0 or 1."
    )


def _shape(value: Any) -> str:
    """Its keys without its values, which may be someone's text."""
    if isinstance(value, dict):
        return reprlib.repr(dict.fromkeys(value, ...)).replace("Ellipsis", "...")
    return "[[...], ...]" if isinstance(value, list | tuple) else "..."
