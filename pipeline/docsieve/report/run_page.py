"""The page of one run of `docsieve classify`, for its owner and for whoever is on call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from pydantic import AliasPath, BaseModel, Field, ValidationError

from docsieve.classifier.policy import Policy
from docsieve.nightly.drift import MIN_DOCUMENTS, MIN_FOREIGN_SHIFT, MIN_SHIFT
from docsieve.nightly.summary import Summary
from docsieve.report.charts import Axis, Chart
from docsieve.report.page import render
from docsieve.report.scorecard import Scorecard

_SURE_TENTHS = "0.9-1.0"
_NOTABLE_MOVE = 0.02


class Night(BaseModel):
    """What the trend needs of a run's summary, in any format."""

    run: str = Field(pattern=r"^\d{8}T\d{6}Z")
    model: str
    exit_status: int
    rows_in: int
    rejected: int
    labels: dict[str, int] = Field(validation_alias=AliasPath("judged", "labels"))
    confidence: dict[str, int] = Field(validation_alias=AliasPath("judged", "confidence"))
    foreign_share: float | None = Field(None, validation_alias=AliasPath("judged", "foreign_share"))
    alert: bool = Field(validation_alias=AliasPath("drift", "alert"))
    signals: list[dict[str, Any]] = Field(validation_alias=AliasPath("drift", "signals"))

    @property
    def started(self) -> datetime:
        return datetime.fromisoformat(self.run.partition("-")[0])

    @property
    def predictions(self) -> int:
        return sum(self.confidence.values())

    @property
    def sure(self) -> float | None:
        """The share of predictions with a confidence of 90% or more."""
        return self.share(self.confidence.get(_SURE_TENTHS, 0)) if self.predictions else None

    @property
    def shift(self) -> float | None:
        return max((signal["shift"] for signal in self.signals), default=None)

    def share(self, count: int) -> float:
        return count / self.predictions


@dataclass(frozen=True)
class Speedup:
    """A `--budget` above the model's own, at which the scores in its `metrics.json` were measured."""

    budget: float
    points_lost: int
    """Of accuracy, on the held-out texts."""

    @classmethod
    def of(cls, policy: Policy, own_budget: float) -> Speedup | None:
        """None unless it costs a point or more."""
        if not policy.budget or not policy.held_out:
            return None
        usual, now = (policy.held_out.outcomes(point)[1] for point in (policy.cascade.within(own_budget), policy.point))
        points = 100 * float(usual.mean() - now.mean())
        return cls(policy.budget, round(points)) if points >= 1 else None


def render_run_page(
    summary: Summary,
    earlier: Sequence[Mapping[str, Any]] = (),
    metrics: Mapping[str, Any] | None = None,
    speedup: Speedup | None = None,
) -> str:
    """`earlier` holds recent runs' summaries, the oldest first, and `metrics` the model's `metrics.json`."""
    tonight, before = Night.model_validate(asdict(summary)), list(_nights_with_rows(earlier))
    card = Scorecard.of(metrics)
    return render(
        "run.html",
        summary=summary,
        card=card if card and card.model_id == summary.model else None,
        speedup=speedup,
        tonight=tonight,
        last=before[-1] if before else None,
        moved=_label_that_moved(before[-1], tonight) if before else None,
        trends=list(_trends([*before, tonight] if tonight.rows_in else before)),
        min_documents=MIN_DOCUMENTS,
        min_shift=MIN_SHIFT,
        min_foreign_shift=MIN_FOREIGN_SHIFT,
    )


def _nights_with_rows(summaries: Sequence[Mapping[str, Any]]) -> Iterator[Night]:
    for summary in summaries:
        with suppress(ValidationError):  # A damaged summary must not cost tonight its page.
            if (night := Night.model_validate(summary)).rows_in:
                yield night


def _label_that_moved(last: Night, tonight: Night) -> tuple[str, float, float] | None:
    """The label whose share changed most, with both shares, among those that moved by more than chance would."""
    if min(last.predictions, tonight.predictions) < MIN_DOCUMENTS:
        return None
    moves = []
    for label in last.labels | tonight.labels:
        then, now = (night.share(night.labels.get(label, 0)) for night in (last, tonight))
        variance = then * (1 - then) / last.predictions + now * (1 - now) / tonight.predictions
        if abs(now - then) >= _NOTABLE_MOVE and (now - then) ** 2 >= 9 * variance:
            moves.append((label, then, now))
    return max(moves, key=lambda move: abs(move[2] - move[1]), default=None)


def _trends(nights: Sequence[Night]) -> Iterator[Chart]:
    """A ring marks a run that failed or raised a drift alert."""
    measures: dict[tuple[str, str], Sequence[float | None]] = {
        ("Rows", "#"): [night.rows_in for night in nights],
        ("Answers with 90% confidence or more", "%"): [night.sure for night in nights],
        ("Texts like none of the classes", "%"): [night.foreign_share for night in nights],
        ("Rows rejected", "%"): [night.rejected / night.rows_in for night in nights],
        ("Drift: the largest shift", "%"): [night.shift for night in nights],
    }
    for (title, unit), values in measures.items():
        points = [(number, value) for number, value in enumerate(values) if value is not None]
        if len(points) > 1 and any(values):
            one_day = nights[0].started.date() == nights[-1].started.date()
            x = Axis.named("UTC", [f"{night.started:{'%H:%M' if one_day else '%d %b'}}" for night in nights])
            marked = [point for point in points if nights[point[0]].exit_status or nights[point[0]].alert]
            yield Chart(title, x, Axis.over("", [0, *(value for _, value in points)], unit), {"": points}, marked)
