"""The stages of the word evidence, which every kind of model can use."""

from functools import partial

from docsieve.config.settings import EvidenceSettings
from docsieve.corpus.shards import Corpus
from docsieve.features.vocabulary import Vocabulary
from docsieve.features.words import split_words, split_words_and_pairs
from docsieve.models.evidence import Evidence
from docsieve.recipes.counting import Splitting, build_counts, build_vocabulary, read_counts
from docsieve.recipes.run import Run
from docsieve.store.location import Location


def fit_evidence(run: Run) -> Location:
    """The folder of an `Evidence`."""
    settings = run.settings.evidence
    splitting = Splitting(split_words_and_pairs, "pairs") if settings.pair_weight else Splitting(split_words, "words")
    vocabulary = build_vocabulary(run, splitting, settings.min_count, settings.max_words)
    counts = build_counts(run, splitting, vocabulary)

    def build(folder: Location) -> None:
        run.map(
            "Weighing word evidence", partial(_fit, run.corpus, vocabulary, counts, settings), [folder / "evidence"]
        )

    return run.cache.stage("evidence", 1, [counts.name, settings], build) / "evidence"


def _fit(corpus: Corpus, vocabulary: Location, counts: Location, settings: EvidenceSettings, out: Location) -> None:
    matrix = read_counts(counts, corpus.shards["train"])
    Evidence.fit(Vocabulary.read(vocabulary), matrix, corpus.classes("train"), len(corpus.labels), settings).write(out)
