"""What each way of answering costs, timed on a sample."""

import time
from collections.abc import Callable

import numpy as np

from docsieve.cascade.sources import ENCODER, NETWORK, WORDS
from docsieve.cascade.trained_model import WHOLE
from docsieve.classifier.classifier import Classifier
from docsieve.corpus.shards import Corpus, sample_rows
from docsieve.corpus.splits import SPLITS
from docsieve.encoder.runtimes import has_gpu

_SAMPLE_TEXTS = 512
_SECONDS = 1.0


def measure_costs(default: Classifier, corpus: Corpus, *, has_exits: bool) -> dict[str, float]:
    """Core-hours for a million documents, without reading and writing files. On a GPU, hours of it."""
    # Of texts that the model has not learned, as it is surer, and so quicker, on those that it has.
    split = next(split for split in reversed(SPLITS) if corpus.rows(split))
    texts = corpus.texts(split, sample_rows(corpus.rows(split), _SAMPLE_TEXTS))
    texts, model = texts.take(np.random.default_rng(0).permutation(len(texts))), default.location
    clock: Callable[[], float] = time.perf_counter if has_gpu() else time.process_time

    def cost(classifier: Classifier) -> float:
        classifier.warm_up()
        started, done = clock(), 0
        while done < len(texts) and clock() - started < _SECONDS:
            done += len(classifier.classify(texts[done : 2 * done + 16]))
        return (clock() - started) / done * 1e6 / 3600

    exact = Classifier.load(model, exact=True)
    costs = {WHOLE: cost(exact)}
    if default.takes_shortcuts:
        costs["default"] = cost(default)
    if has_exits:
        costs[WORDS] = cost(Classifier.load(model, budget=100))
    # The network on top of the encoder costs under a hundredth of it.
    return costs | dict.fromkeys((NETWORK, ENCODER), max(costs[WHOLE] - costs.get(WORDS, 0), 0))
