"""A model's `report.html`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from docsieve.cascade.exits import Cascade, Point
from docsieve.config.settings import Settings
from docsieve.evaluation.metrics import Calibration, Metrics
from docsieve.evaluation.training_result import TrainingResult
from docsieve.report.charts import Axis, Chart
from docsieve.report.page import render
from docsieve.report.scorecard import Scorecard
from docsieve.report.tsne import Plot

_MISTAKES = 10
_MATRIX_CLASSES = 40
_FEWEST_IN_A_BIN = 5
_SURE_ENOUGH = 0.95
_FEWEST_SURE_TEXTS = 100
_BUDGETS = (0.1, 0.5, 1, 2, 4)


@dataclass(frozen=True)
class Matrix:
    """The confusion among all classes or, where they are many, among those in the commonest mistakes."""

    labels: list[str]
    cells: list[tuple[int, int, int, float]]
    """Row, column, count, and that as a share of the row's texts."""


def render_model_page(
    result: TrainingResult,
    settings: Settings,
    plot: Plot | None,
    cascade: Cascade,
    words: Mapping[str, list[str]],
    previous: Mapping[str, Any] | None = None,
) -> str:
    """`previous` is the `metrics.json` of the model that this one replaces."""
    shown = result.test or result.validation
    default = cascade.within(settings.cascade.budget)
    return render(
        "model.html",
        result=result,
        settings=settings,
        card=Scorecard.model_validate(asdict(result)),
        previous=Scorecard.of(previous),
        shown=shown,
        surest=shown and _surest(shown),
        mistakes=_mistakes(shown)[:_MISTAKES] if shown else [],
        matrix=shown and _matrix(shown),
        words=words,
        trust=list(_trust(shown.calibration)) if shown and shown.calibration else [],
        learning=list(_learning(result)),
        cascade=cascade,
        speed=_speed(cascade, default),
        budgets=[(budget, cascade.within(budget)) for budget in sorted({*_BUDGETS, settings.cascade.budget})],
        plot=plot,
    )


def _surest(metrics: Metrics) -> tuple[float, float] | None:
    """The largest share of texts, taken from the surest, of which 95% are right, and how many of them are."""
    coverage = metrics.calibration.coverage if metrics.calibration and metrics.accuracy < _SURE_ENOUGH else []
    enough = [point for point in coverage if point[0] * metrics.texts >= _FEWEST_SURE_TEXTS]
    return max((point for point in enough if point[1] >= _SURE_ENOUGH), default=None)


def _mistakes(metrics: Metrics) -> list[tuple[str, str, int]]:
    """The commonest first."""
    return sorted((cell for cell in metrics.confusion if cell[0] != cell[1]), key=lambda cell: -cell[2])


def _matrix(metrics: Metrics) -> Matrix:
    classes = sorted(metrics.classes, key=lambda score: -score.support)
    if len(classes) > _MATRIX_CLASSES:  # Each pair then stands side by side.
        scores = {score.label: score for score in classes}
        labels = dict.fromkeys([*(label for cell in _mistakes(metrics) for label in cell[:2]), *scores])
        classes = [scores[label] for label in labels][:_MATRIX_CLASSES]
    places = {score.label: number for number, score in enumerate(classes)}
    cells = [
        (places[truth], places[answer], count, min(count / classes[places[truth]].support, 1))
        for truth, answer, count in metrics.confusion
        if truth in places and answer in places
    ]
    return Matrix(list(places), cells)


def _trust(calibration: Calibration) -> Iterator[Chart]:
    if bins := [(said, seen) for said, seen, count in calibration.bins if count >= _FEWEST_IN_A_BIN]:
        ends = [1.0, *(value for point in bins for value in point)]
        axes = Axis.over("Confidence", ends, "%"), Axis.over("Right", ends, "%")
        yield Chart(f"Calibration: the error is {calibration.error:.3f}", *axes, {"": bins}, diagonal=True)
    lines = {"": calibration.coverage}
    yield Chart.of("Precision against coverage", ("Texts answered, surest first", "%"), ("Right", "%"), lines)


def _learning(result: TrainingResult) -> Iterator[Chart]:
    names = {"loss": "Training loss", "brier": "Validation Brier score"}
    for title, history in result.histories.items():
        epochs, kept = history["epochs"], history["best_epoch"]
        lines = {
            name: [(number, epoch[key]) for number, epoch in enumerate(epochs, 1)]
            for key, name in names.items()
            if epochs[0][key] is not None
        }
        yield Chart.of(
            f"{title}: epoch {kept} was kept", ("Epoch", "#"), ("", ""), lines, [[*lines.values()][-1][kept - 1]]
        )


def _speed(cascade: Cascade, default: Point | None) -> Chart | None:
    if not (points := [point for point in cascade.curve if point.loss <= _BUDGETS[-1]]):
        return None
    lines = {"": [(1 - point.work, -point.loss) for point in points]}
    marked = [(1 - point.work, -point.loss) for point in points if point == default]
    return Chart.of("Speed against accuracy", ("Work saved", "%"), ("Expected change, points", ""), lines, marked)
