"""`docsieve inspect`: read a labelled corpus as `train` would, in this process, and say what is wrong with it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from docsieve.config.loading import resolve
from docsieve.config.settings import Settings
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.splits import SPLITS
from docsieve.corpus.training_data import TrainingData
from docsieve.encoder.bert import encoder_size
from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.engine.local import LocalEngine
from docsieve.errors import DocsieveError
from docsieve.evaluation.inspection import checks
from docsieve.evaluation.inspection.findings import Finding, Rows
from docsieve.evaluation.inspection.wrong_labels import wrong_labels
from docsieve.progress import log, progress
from docsieve.store.cache import Cache
from docsieve.store.location import Location

_LONGEST = 513  # One past the most tokens that any preset reads.
_PRESETS = ("fast", "balanced", "best", "paper")


@dataclass(frozen=True)
class Inspection:
    rows: dict[str, int]
    classes: dict[str, int]
    """Each one's training texts, the commonest first."""
    several_labels: bool
    sampled: int
    """The rows whose wording was checked. Repeats, conflicts and classes are checked in all."""
    findings: list[Finding]
    training_seconds: dict[str, int]
    """PaSIG's, on this machine, by preset. Empty if the encoder could not be had."""


def inspect(data: TrainingData, settings: Settings, cache: Cache) -> Inspection:
    corpus = read_corpus(LocalEngine(), cache, data, settings)
    rows, sizes = Rows.of(corpus), {split: corpus.rows(split) for split in SPLITS}
    findings = [Finding(note.kind, note.count, note.message.rstrip(".")) for note in corpus.notes if note.warns]
    with progress("Checking the labels"):
        findings += [*checks.repeated_texts(rows), *wrong_labels(rows), *checks.scarce_classes(rows)]
    seconds: dict[str, int] = {}
    try:
        encoder = pretrained(cache, settings.encoder.name)
    except DocsieveError as error:
        if settings.encoder.name != Settings().encoder.name:
            raise
        log.warning("Truncation, scripts and training time are not checked. %s", error)
    else:
        tokenizer = Tokenizer(encoder, max(_LONGEST, settings.encoder.max_tokens + 1), beyond_the_model=True)
        texts = rows.texts(rows.sampled)
        pieces = (tokenizer.ids(texts[start : start + 1000]) for start in range(0, len(texts), 1000))
        tokens = TokenLists.of(pa.chunked_array(pieces))
        limit = Tokenizer(encoder, settings.encoder.max_tokens).max_tokens
        findings += checks.unread_texts(rows, tokenizer, tokens.lengths, limit)
        seconds = _estimates(settings, encoder, tokens.lengths, sizes)
    trained = Counter(label for own in corpus.truth("train") for label in own)
    return Inspection(sizes, dict(trained.most_common()), rows.several, len(rows.sampled), findings, seconds)


def _estimates(settings: Settings, encoder: Location, lengths: np.ndarray, rows: dict[str, int]) -> dict[str, int]:
    from docsieve.evaluation.inspection.estimates import BASE_SIZE, training_seconds

    chosen = {} if settings.encoder.name == Settings().encoder.name else {"encoder.name": settings.encoder.name}
    seconds = {}
    with progress("Timing this machine"):
        for name in _PRESETS:
            own = resolve({"preset": name}, chosen)
            size = encoder_size(encoder) if own.encoder.name == settings.encoder.name else BASE_SIZE
            seconds[name] = round(training_seconds(own, size, lengths, rows))
    return seconds
