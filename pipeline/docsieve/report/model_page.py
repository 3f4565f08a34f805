"""A model's `report.html`."""

from base64 import b64encode

from docsieve.config.settings import Settings
from docsieve.report.page import render
from docsieve.report.tsne import Plot
from docsieve.training.metrics import TrainingResult

_MISTAKES = 10


def render_model_page(result: TrainingResult, settings: Settings, plot: Plot | None = None) -> str:
    shown = result.test or result.validation
    wrong = [cell for cell in shown.confusion if cell[0] != cell[1]] if shown else []
    mistakes = sorted(wrong, key=lambda cell: -cell[2])[:_MISTAKES]
    png = plot and b64encode(plot.png).decode()
    return render("model.html", result=result, settings=settings, shown=shown, mistakes=mistakes, plot=plot, png=png)
