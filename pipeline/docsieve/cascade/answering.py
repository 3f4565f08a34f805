"""One batch of texts through a model: each exit in turn and then the whole mix, until each text is sure."""

from dataclasses import dataclass

import numpy as np

from docsieve.cascade.decision import Decision
from docsieve.cascade.exits import Exit, stops
from docsieve.cascade.foreign import Answers
from docsieve.cascade.mix import Mix
from docsieve.cascade.sources import WORDS, Sources
from docsieve.models.sources import Batch


@dataclass(frozen=True)
class Route:
    """The way that texts take through a model."""

    exits: tuple[Exit, ...]
    least_safety: float
    least_certainty: float
    whole: Mix | None
    """None when every text stops at an exit."""

    @property
    def source_names(self) -> list[str]:
        mixes = [*(stop.mix for stop in self.exits), *filter(None, [self.whole])]
        return list(dict.fromkeys(name for mix in mixes for name in mix.weights))


def answer(batch: Batch, sources: Sources, route: Route, decision: Decision, classes: int) -> Answers:
    lengths, unknown = sources.count_words(batch)
    logits, left = np.empty((len(batch.rows), classes), np.float32), batch.rows
    margins = sources.by_name[WORDS].logits(batch, left) if WORDS in sources.by_name else None
    scored = {} if margins is None else {WORDS: margins}  # For the rows that are left.
    at_ngrams = np.zeros(len(left), bool)

    for stop in (*route.exits, None):
        mix = stop.mix if stop else route.whole
        if not (mix and len(left)):
            break
        scored |= {name: sources.by_name[name].logits(batch, left) for name in mix.weights if name not in scored}
        logits[left] = found = mix(scored)
        at_ngrams[left] = bool(stop and not stop.layers)
        if stop and route.whole:
            safety = stop.safety(decision, found, lengths[left], unknown[left])
            certainty = decision.certainty(found) if route.least_certainty else np.ones(1)
            going_on = ~stops(safety, certainty, route.least_safety, route.least_certainty)
            left, scored = left[going_on], {name: own[going_on] for name, own in scored.items()}
    return Answers(logits, margins, lengths, unknown, at_ngrams)
