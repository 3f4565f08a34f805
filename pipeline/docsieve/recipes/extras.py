"""The figures that only some models have, or that only some users ask for."""

from dataclasses import dataclass

from docsieve.graphs.statistics import GraphStatistics
from docsieve.progress import log, progress
from docsieve.recipes.run import Fitted, Run
from docsieve.report.tsne import FEWEST_TEXTS, Plot, tsne_plot
from docsieve.training.result import TextEdgeScores


@dataclass(frozen=True)
class Extras:
    graph: GraphStatistics | None
    text_edges: TextEdgeScores | None
    plot: Plot | None


def measure_extras(run: Run, fitted: Fitted) -> Extras:
    """Call once training is over, since this reads the test split."""
    wanted = run.settings.report
    if wanted.graph and not fitted.graph:
        log.warning("report.graph describes PaSIG's graph, which %s does not have.", run.settings.model)
    return Extras(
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
