"""What the pages' opening sentences say of a model. It is read from `metrics.json`, so it serves any version."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ValidationError

_FEWEST_MISTAKES = 3
_WEAK_BY = 0.1
_MERGE_ABOVE = 0.2


class ClassScore(BaseModel):
    label: str
    support: int
    precision: float
    recall: float
    f1: float


class Scores(BaseModel):
    """The part of `Metrics` that every format has."""

    texts: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    classes: list[ClassScore]
    confusion: list[tuple[str, str, int]]

    @cached_property
    def weak(self) -> list[ClassScore]:
        """The classes whose recall or precision lies clearly under the whole model's, the lowest F1 first."""
        hits = sum(score.recall * score.support for score in self.classes)
        true = sum(score.support for score in self.classes)
        given = {
            score.label: score.recall * score.support / score.precision for score in self.classes if score.precision
        }
        weak = [
            score
            for score in self.classes
            if _clearly_under(score.recall, score.support, hits / (true or 1))
            or _clearly_under(score.precision, given.get(score.label, 0), hits / (sum(given.values()) or 1))
        ]
        return sorted(weak, key=lambda score: score.f1)

    @property
    def too_few_to_judge(self) -> int:
        """The number of classes that have too few texts to be called weak, even if all were missed."""
        return sum(score.support < _FEWEST_MISTAKES for score in self.classes)

    @cached_property
    def confused(self) -> tuple[str, str, int] | None:
        """The two classes that are most often taken for each other, and how often."""
        pairs: Counter[tuple[str, str]] = Counter()
        for truth, answer, count in self.confusion:
            if truth != answer:
                pairs[min(truth, answer), max(truth, answer)] += count
        if len(self.classes) < 3 or max(pairs.values(), default=0) < _FEWEST_MISTAKES:
            return None
        (first, second), count = pairs.most_common(1)[0]
        return first, second, count

    @property
    def worth_merging(self) -> bool:
        """Whether the `confused` pair's mistakes make up much of its texts."""
        if not self.confused:
            return False
        *pair, count = self.confused
        return count >= _MERGE_ABOVE * sum(score.support for score in self.classes if score.label in pair)


class Scorecard(BaseModel):
    model_id: str
    several_labels: bool = False
    cross_validated: bool = False
    rows: dict[str, int]
    test: Scores | None
    validation: Scores | None

    @classmethod
    def of(cls, metrics: Mapping[str, Any] | None) -> Scorecard | None:
        """None for a missing or damaged file, which must not cost a run its page."""
        try:
            return cls.model_validate(metrics)
        except ValidationError:
            return None

    @property
    def labelled(self) -> int:
        """Validation counts too: a cross-validated model learns from it, and so do the n-grams at the end."""
        return self.rows.get("train", 0) + self.rows.get("validation", 0)

    @property
    def split(self) -> str:
        return "test" if self.test else "cross-validated" if self.cross_validated else "validation"

    @property
    def scores(self) -> Scores | None:
        return self.test or self.validation


def _clearly_under(share: float, count: float, usual: float) -> bool:
    """By ten points, and by two standard errors of a share that was measured on `count` texts."""
    gap = usual - share
    enough = round((1 - share) * count) >= _FEWEST_MISTAKES
    return enough and gap >= _WEAK_BY and gap**2 * count >= 4 * usual * (1 - usual)
