"""`docsieve promote`: making a new model the live one, unless it scores lower."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from docsieve.classifier.manifest import CONFIG_FILE, read_manifest
from docsieve.classifier.versions import copy_version
from docsieve.config.answering import Answering
from docsieve.config.run import RunOptions
from docsieve.errors import DocsieveError
from docsieve.evaluation.metrics import Metrics, wilson
from docsieve.report.promotion import with_promotion
from docsieve.store.location import Location
from docsieve.workflows.evaluate import Evaluation, evaluate

_FEWEST_TEXTS_LOST = 3
_LARGE_FALL = 0.2


@dataclass(frozen=True)
class Collapse:
    """A class that the new model mostly fails to find, or finds much less often than the live one does."""

    label: str
    support: int
    recall_before: float
    recall_after: float


@dataclass(frozen=True)
class Promotion:
    new_id: str
    previous_id: str
    """The version that was live when the comparison began."""
    promoted: bool
    evaluation: Evaluation | None = None
    """None if the new model was live already."""
    collapses: list[Collapse] = field(default_factory=list)


def promote(
    new: Location,
    live: Location,
    test: Location,
    reading: Mapping[str, Any],
    options: RunOptions,
    answering: Answering | None = None,
) -> Promotion:
    """Compare the two on the same rows of `test`. `live` changes only on a verdict that `new` is no worse."""
    candidate = read_manifest(new)
    if not (live / CONFIG_FILE).exists():
        raise DocsieveError(
            f"There is no model at {live} to compare with. Check the path. A first model needs no promotion: "
            "train it with that --out, or copy its folder there."
        )
    if new == live:
        raise DocsieveError(f"NEW and LIVE are both {live}. Train the new model into a folder of its own.")
    replaced = read_manifest(live)
    new_id, live_id = candidate.model_id, replaced.model_id
    if new_id == live_id:
        return Promotion(new_id, live_id, promoted=False)
    found = evaluate(new, test, reading, options, answering, live, model_id=new_id, against_id=live_id)
    comparison = found.against
    if not comparison or comparison.withheld:
        return Promotion(new_id, live_id, False, found)
    collapses = collapsed_classes(comparison.other, found.metrics)
    if promoted := comparison.only_ours_right + comparison.right_in_new_classes >= comparison.only_theirs_right:
        revise_report = partial(
            with_promotion,
            new=candidate,
            replaced=replaced,
            ours=found.metrics,
            comparison=comparison,
            collapsed=[one.label for one in collapses],
        )
        copy_version(new, new_id, live, live_id, revise_report)
    return Promotion(new_id, live_id, promoted, found, collapses)


def collapsed_classes(before: Metrics, after: Metrics) -> list[Collapse]:
    """Those that lose 3 texts or more, and half of their recall or else 20 points of it and more than noise."""
    recalls = {score.label: score.recall for score in after.classes}
    found = []
    for score in before.classes:
        old, new, texts = score.recall, recalls.get(score.label, 0.0), score.support
        if round((old - new) * texts) < _FEWEST_TEXTS_LOST:
            continue
        if new <= old / 2 or (old - new >= _LARGE_FALL and wilson(new, texts)[1] < wilson(old, texts)[0]):
            found.append(Collapse(score.label, texts, old, new))
    return sorted(found, key=lambda one: one.recall_after - one.recall_before)
