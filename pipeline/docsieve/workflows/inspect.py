"""`docsieve inspect`: read a labelled corpus as `train` would, in this process, and say what is wrong with it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.config.loading import resolve
from docsieve.config.settings import Settings
from docsieve.corpus.labels import Labelling, look_alikes, unsplit_labels
from docsieve.corpus.layout import training_files
from docsieve.corpus.reader import Part
from docsieve.corpus.sharding import describe_left_out, labelled_rows, plan_cut, split_keys
from docsieve.corpus.splits import SPLITS, class_spellings, hash_keys, label_key
from docsieve.encoder.bert import encoder_size
from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.errors import DocsieveError
from docsieve.evaluation.inspection import checks
from docsieve.evaluation.inspection.findings import Finding, Rows
from docsieve.evaluation.inspection.wrong_labels import wrong_labels
from docsieve.progress import log, progress
from docsieve.store.cache import Cache
from docsieve.store.location import Location

_SAMPLE_TEXTS = 50_000
_SAMPLE_BYTES = 48 << 20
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


def inspect(data: Location, settings: Settings, cache: Cache) -> Inspection:
    with progress("Reading the corpus"):
        rows, findings = _read(data, settings)
    sizes = {split: int((rows.splits == split).sum()) for split in SPLITS}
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
    trained = Counter(
        label for own, split in zip(rows.labels, rows.splits, strict=True) if split == "train" for label in own
    )
    return Inspection(sizes, dict(trained.most_common()), rows.several, len(rows.sampled), findings, seconds)


def _read(data: Location, settings: Settings) -> tuple[Rows, list[Finding]]:
    files, left_out, tables = training_files(data), Counter[str](), []
    share, texts, size = 1.0, 0, 0
    for split, found in files.items():
        for rows in labelled_rows(list(map(Part, found)), settings.data, left_out):
            added = {"hash": hash_keys(rows["text"].to_pylist()), "key": split_keys(rows), "split": [split] * len(rows)}
            columns = {name: rows[name] for name in ("id", "source", "row", "label", "text")}
            tables.append(_sampled(pa.table(columns | added), share))
            texts, size = texts + len(rows), size + rows["text"].nbytes
            if (fitting := min(_SAMPLE_TEXTS / texts, _SAMPLE_BYTES / size)) < share:
                share = 0.8 * fitting
                tables = [_sampled(table, share) for table in tables]
    nothing = pa.schema({"label": pa.string(), "split": pa.string(), "key": pa.float64()}).empty_table()
    table = pa.concat_tables(tables or [nothing])  # With no rows, `plan_cut` gives the cause.
    training = table.filter(pc.field("split") == "train")
    labelling, cut, _ = plan_cut(training["label"].to_pylist(), training["key"].to_numpy(), files, settings)
    given = table["split"].to_numpy()
    splits = np.where(given == "train", np.array(SPLITS)[cut.splits(table["key"].to_numpy())], given)
    table = table.drop_columns(["split", "key"]).append_column("split", [splits])
    return _with_labels(table, labelling, left_out)


def _sampled(table: pa.Table, share: float) -> pa.Table:
    """Keeps the texts of that share of the rows, by the low bits of their hash, as the high ones choose the split."""
    kept = table["hash"].to_numpy() * 2**20 % 1 < share
    texts = table["text"].take(pa.array(np.arange(len(table)), mask=~kept))
    return table.set_column(table.column_names.index("text"), "text", texts)


def _with_labels(table: pa.Table, labelling: Labelling, left_out: Counter[str]) -> tuple[Rows, list[Finding]]:
    given = labelling.read(table["label"].to_pylist())
    spellings = class_spellings(Counter(label for own in given for label in own))
    names = {label: own[0].strip() for own in spellings for label in own}
    findings = [Finding("left_out", left_out.total(), describe_left_out(left_out).rstrip("."))] if left_out else []
    if varied := [own for own in spellings if len(own) > 1]:
        message = f"Classes that are spelled in several ways, and count as one, such as {varied[0]}"
        findings.append(Finding("spellings", len(varied), message))
    findings += [Finding("look_alikes", 1, note.rstrip(".")) for note in look_alikes([own[0] for own in spellings])]
    if not labelling.several:
        findings += [
            Finding("joined_labels", 1, note.rstrip(".")) for note in unsplit_labels(sorted({*map(label_key, names)}))
        ]
    return Rows(table, [[names[label] for label in own] for own in given], labelling.several), findings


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
