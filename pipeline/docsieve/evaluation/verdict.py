"""When a difference between two sides' scores says nothing about which is better."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from docsieve.corpus.classes import quoted
from docsieve.corpus.labels import label_key
from docsieve.evaluation.comparison import outcome

_FEWEST_ROWS = 20
_ANOTHER_NAME = 0.7  # A label whose rows are this much of one class may be that class under another name.
_ABOVE_CHANCE = 0.15  # Cohen's kappa.


@dataclass(frozen=True)
class Side:
    """One side's answers to the rows that are compared, with the classes named as on the other side."""

    name: str
    answers: Sequence[Sequence[str]]
    right: np.ndarray
    classes: Sequence[str] | None
    """None for a file of predictions."""
    training_unknown: bool = False
    """It is a model without fingerprints of its training texts."""
    pairing_unchecked: bool = False
    """Its rows came without texts."""


def reason_to_withhold(truth: Sequence[Sequence[str]], ours: Side, theirs: Side) -> str | None:
    true = {label_key(label): label for own in truth for label in own}
    if lost := [true[key] for key in sorted(true.keys() & _keys(theirs.classes) - _keys(ours.classes))]:
        return (
            f"{ours.name} lacks the classes {quoted(lost, 5)}, which {theirs.name} and the labelled rows have. If they "
            "were merged or renamed, train it with --label-map."
        )
    found = outcome(ours.right, theirs.right)
    for side, other in ((ours, theirs), (theirs, ours)):
        names = _other_names(truth, side, true.keys() | _keys(other.classes))
        generous = side.right | np.array([not names.isdisjoint(own) for own in side.answers])
        if found != (outcome(generous, theirs.right) if side is ours else outcome(ours.right, generous)):
            return (
                f"{side.name} answers {quoted(sorted(names), 5)}, which the labelled rows never have, and that decides "
                "the comparison. If classes were merged or renamed, train the newer model with --label-map."
            )
    if theirs.pairing_unchecked and _at_chance(truth, theirs):
        return (
            f"The answers of {theirs.name} are right no more often than by chance, so its rows are probably not these. "
            "Add the text column to it, and they are paired by text."
        )
    for side, other in ((ours, theirs), (theirs, ours)):
        # Rows that a model has learned can only flatter it, so it may lose a comparison without fingerprints.
        if side.training_unknown and side.right.sum() >= other.right.sum() and (side.right != other.right).any():
            return (
                f"{side.name} has no record of its training texts, and may score as it does because it was trained on "
                "these rows. Train it again with this version of docsieve."
            )
    if len(truth) < _FEWEST_ROWS and not found[1]:
        return f"Only {len(truth)} rows can be compared, and it takes {_FEWEST_ROWS}. Label more new rows."
    return None


def _keys(labels: Sequence[str] | None) -> set[str]:
    return set(map(label_key, labels or ()))


def _other_names(truth: Sequence[Sequence[str]], side: Side, known: set[str]) -> set[str]:
    """Its answers that nobody else knows, and that may be known classes under other names."""
    answered = {label for own in side.answers for label in own}
    true_classes = {label: Counter[str]() for label in answered if label_key(label) not in known}
    for true, own in zip(truth, side.answers, strict=True):
        for label in true_classes.keys() & own:
            true_classes[label].update(true)
    if side.classes is not None or {label_key(label) for own in truth for label in own} - _keys(list(answered)):
        return set(true_classes)
    return {label for label, own in true_classes.items() if max(own.values(), default=0) >= _ANOTHER_NAME * own.total()}


def _at_chance(truth: Sequence[Sequence[str]], side: Side) -> bool:
    """One answer for every row is a baseline, which no order of the rows can change."""
    true, given = (Counter(frozenset(map(label_key, own)) for own in lists) for lists in (truth, side.answers))
    chance = sum(count * given[labels] for labels, count in true.items()) / len(truth) ** 2
    return len(given) > 1 and bool(side.right.mean() - chance < _ABOVE_CHANCE * (1 - chance))
