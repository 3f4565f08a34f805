"""The figures that only some models have, or that only some users ask for."""

from dataclasses import dataclass

from docsieve.evaluation.training_result import TextEdgeScores
from docsieve.models.pasig.statistics import GraphStatistics
from docsieve.progress import log, progress
from docsieve.report.tsne import FEWEST_TEXTS, Plot, tsne_plot
from docsieve.training.run import Fitted, Run


@dataclass(frozen=True)
class Diagnostics:
    graph: GraphStatistics | None
    text_edges: TextEdgeScores | None
    plot: Plot | None


def measure_diagnostics(run: Run, fitted: Fitted) -> Diagnostics:
    """Call once training is over, since this reads the test split."""
    wanted = run.settings.report
    if wanted.graph and not fitted.graph:
        log.warning("report.graph describes PaSIG's graph, which %s does not have.", run.settings.model)
    return Diagnostics(
        graph=fitted.graph() if wanted.graph and fitted.graph else None,
        text_edges=fitted.text_edges() if fitted.text_edges else None,
        plot=_plot(run, fitted) if wanted.tsne else None,
    )


def _plot(run: Run, fitted: Fitted) -> Plot | None:
    corpus, settings = run.corpus, run.settings
    split = "test" if corpus.rows("test") else "validation"
    if corpus.rows(split) < FEWEST_TEXTS or not fitted.vectors:
        log.info("There is no t-SNE plot: it needs the vectors of at least %d %s texts.", FEWEST_TEXTS, split)
        return None
    given = zip(corpus.main_classes(split), corpus.truth(split), strict=True)
    labels = [corpus.labels[number] if number >= 0 else ", ".join(own) or "no label" for number, own in given]
    vectors = fitted.vectors(split)
    with progress("Drawing the t-SNE plot"):
        return tsne_plot(vectors, labels, settings.report.tsne_texts, settings.seed)
