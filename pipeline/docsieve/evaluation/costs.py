"""What each way of answering costs, timed on a sample."""

import time
from collections.abc import Callable

import pyarrow as pa

from docsieve.store.location import Location

SAMPLE_TEXTS = 512
_SECONDS = 1.0


def measure_costs(model: Location, texts: pa.Array, *, shortcuts: bool) -> dict[str, float]:
    """Core-hours for a million documents, without reading and writing files. On a GPU, hours of it."""
    from docsieve.classifier.classifier import Classifier
    from docsieve.training.device import best_device

    clock = time.process_time if best_device().type == "cpu" else time.perf_counter

    def cost(classify: Callable[[pa.Array], object]) -> float:
        classify(texts[:1])
        started, done = clock(), 0
        while done < len(texts) and clock() - started < _SECONDS:
            batch = texts[done : 2 * done + 16]
            classify(batch)
            done += len(batch)
        return (clock() - started) / done * 1e6 / 3600

    exact = Classifier.load(model, exact=True).stages
    costs = {"exact": cost(exact)}
    if shortcuts:
        costs["default"] = cost(Classifier.load(model).stages)
    if exact.evidence:
        costs["words"] = cost(exact.evidence.logits)
    # The network on top of the encoder costs under a hundredth of it.
    return costs | dict.fromkeys(("network", "encoder"), max(costs["exact"] - costs.get("words", 0), 0))
