"""What a model's report shows of its texts: a plot of their vectors, and each class's strongest words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.cascade.sources import NETWORK, WORDS
from docsieve.cascade.trained_model import TrainedSources
from docsieve.corpus.shards import sample_rows
from docsieve.models.ngrams.explain import strongest_words
from docsieve.models.ngrams.prediction import NgramSource
from docsieve.models.sources import Cost
from docsieve.progress import log, progress
from docsieve.report.tsne import FEWEST_TEXTS, Plot, tsne_plot
from docsieve.text.words import split_words

_WORDS_FOR_A_CLASS = 10
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 10_000, 1000


def plot_of(parts: TrainedSources) -> Plot | None:
    """Call it once training is over, since it reads the test split."""
    corpus, settings = parts.run.corpus, parts.run.settings
    split = "test" if corpus.rows("test") else "validation"
    if not settings.report.tsne:
        return None
    if corpus.rows(split) < FEWEST_TEXTS:
        log.info("There is no t-SNE plot: it needs the vectors of at least %d %s texts.", FEWEST_TEXTS, split)
        return None
    rows = sample_rows(corpus.rows(split), settings.report.tsne_texts, settings.seed)
    classes, truth = corpus.main_classes(split), corpus.truth(split)
    labels = [corpus.labels[classes[row]] if classes[row] >= 0 else ", ".join(truth[row]) or "no label" for row in rows]
    embed = getattr(parts.sources.by_name.get(NETWORK), "embed", lambda batch, rows: batch.vectors(rows, Cost()))
    vectors = (embed(batch, batch.rows) for batch in parts.batches([split], rows))
    with progress("Drawing the t-SNE plot"):
        return tsne_plot(vectors, labels, len(rows), settings.seed)


def class_words(parts: TrainedSources) -> dict[str, list[str]]:
    """Only words that many training texts share, or that are whole words of the encoder's own vocabulary."""
    sources, corpus = parts.sources, parts.run.corpus
    if not isinstance(ngrams := sources.by_name.get(WORDS), NgramSource):
        return {}
    texts = corpus.texts("train", sample_rows(corpus.rows("train"), _SAMPLE_TEXTS))
    words = split_words(pc.utf8_slice_codeunits(texts, 0, _SAMPLE_CHARACTERS))

    def is_public(spellings: list[str]) -> np.ndarray:
        if not sources.encoder:
            return np.zeros(len(spellings), bool)
        tokens = sources.encoder.tokenizer.split(pa.array(spellings, pa.large_string())).to_pylist()
        return np.array(
            [len(own) == 1 and own[0].lstrip("▁Ġ") == word for word, own in zip(spellings, tokens, strict=True)], bool
        )

    return dict(zip(corpus.labels, strongest_words(ngrams.model, words, is_public, _WORDS_FOR_A_CLASS), strict=True))
