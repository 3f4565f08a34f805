"""`docsieve inspect`: read a labelled corpus as `train` would, in this process, and say what is wrong with it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from docsieve.config.encoder import AUTO
from docsieve.config.loading import resolve
from docsieve.config.settings import Settings
from docsieve.corpus.sharding import labelled_files, shard_corpus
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
    corpus = shard_corpus(LocalEngine(), cache, labelled_files(cache, data), settings, warn=False)
    rows, sizes = Rows.of(corpus), {split: corpus.rows(split) for split in SPLITS}
    findings = [Finding(note.kind, note.count, note.message.rstrip(".")) for note in corpus.notes if note.warns]
    with progress("Checking the labels"):
        findings += [*checks.repeated_texts(rows), *wrong_labels(rows), *checks.scarce_classes(rows)]
    seconds: dict[str, int] = {}
    try:
        encoder = pretrained(cache, settings.encoder.name)
    except DocsieveError as error:
        if settings.encoder.name != AUTO:
            raise
        log.warning("Truncation, scripts and training time are not checked. %s", error)
    else:
        tokenizer = Tokenizer(encoder, max(_LONGEST, settings.encoder.max_tokens + 1), beyond_the_model=True)
        texts = rows.texts(rows.sampled)
        pieces = (tokenizer.ids(texts[start : start + 1000]) for start in range(0, len(texts), 1000))
        tokens = TokenLists.of(pa.chunked_array(pieces))
        limit = Tokenizer(encoder, settings.encoder.max_tokens).max_tokens
        findings += checks.truncated_texts(tokens.lengths, limit)
        findings += checks.unknown_scripts(rows, tokenizer, chosen=settings.encoder.name != AUTO)
        seconds = _estimates(settings, encoder, tokens.lengths, sizes)
    trained = Counter(label for own in corpus.truth("train") for label in own)
    return Inspection(sizes, dict(trained.most_common()), rows.several, len(rows.sampled), findings, seconds)


def _estimates(settings: Settings, encoder: Location, lengths: np.ndarray, rows: dict[str, int]) -> dict[str, int]:
    """Unless the user names an encoder, `fast` and `balanced` are timed with the smallest that they may choose."""
    from docsieve.evaluation.inspection.estimates import BASE_SIZE, training_seconds

    chosen = {} if settings.encoder.name == AUTO else {"encoder.name": settings.encoder.name}
    seconds = {}
    with progress("Timing this machine"):
        for name in _PRESETS:
            size = BASE_SIZE if name in ("best", "paper") and not chosen else encoder_size(encoder)
            seconds[name] = round(training_seconds(resolve({"preset": name}, chosen), size, lengths, rows))
    return seconds
