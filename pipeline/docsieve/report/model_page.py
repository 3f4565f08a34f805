"""A model's `report.html`."""

from docsieve.config.settings import Settings
from docsieve.report.page import render
from docsieve.training.metrics import TrainingResult

_MISTAKES = 10


def render_model_page(result: TrainingResult, settings: Settings) -> str:
    shown = result.test or result.validation
    wrong = [cell for cell in shown.confusion if cell[0] != cell[1]] if shown else []
    mistakes = sorted(wrong, key=lambda cell: -cell[2])[:_MISTAKES]
    return render("model.html", result=result, settings=settings, shown=shown, mistakes=mistakes)
