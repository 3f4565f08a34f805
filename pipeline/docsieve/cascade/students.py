"""Cheap sources that learn the whole model's logits on unlabelled texts, and so settle more texts than labels could
teach them to: a ridge regression on n-grams, and a copy of the encoder's first layers.
"""

import hashlib
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import log_softmax

from docsieve.cascade.sources import STUDENT_ENCODER, STUDENT_NGRAMS
from docsieve.cascade.trained_model import WHOLE, Scored, TrainedModel, TrainedSources
from docsieve.config.encoder import FineTuneSettings
from docsieve.config.settings import Settings
from docsieve.corpus.shards import UNLABELLED, Corpus
from docsieve.encoder.bert import encoder_size, is_bert, layers_name
from docsieve.encoder.stages import int8_ranges, read_tokens, source_encoder, tokenise, weights_key
from docsieve.encoder.tokens import TokenLists
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.stages import count_splits
from docsieve.models.sources import ENCODER_FOLDER, HEADS_FILE, RANGES_FILE, STUDENT_TOKENS
from docsieve.progress import Report
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.training.counting import read_counts
from docsieve.training.run import Run

_FEWEST_TEXTS = 1000
_SPLITS = "train", UNLABELLED
_HELD_BACK, _MOST_HELD_BACK = 0.2, 3000
_SUREST = 8  # Beyond this gap in logits, a student has nothing more to learn from a text.
_LAYERS, _EPOCHS, _MOST_TOKENS = 2, 2, 600_000


@dataclass(frozen=True)
class Students:
    parts: TrainedSources
    """The model's own sources, and these."""
    rows: np.ndarray
    """Of the pool: those that no student has learned from."""
    teacher: Scored
    """What the model's own sources made of those rows."""


def teach_students(model: TrainedModel) -> Students | None:
    """None without enough unlabelled texts."""
    parts, run = model.parts, model.parts.run
    labelled, pool = map(run.corpus.rows, _SPLITS)
    if pool < _FEWEST_TEXTS:
        return None
    scored, whole = parts.score(*_SPLITS), model.mixes[WHOLE]
    held_back = np.arange(min(int(_HELD_BACK * pool), _MOST_HELD_BACK))  # The pool is in the order of a hash.
    logits = whole.mix(scored.logits)
    lessons = {
        "rows": np.delete(np.arange(labelled + pool), labelled + held_back),
        "targets": _targets(logits, whole.decision.several),
        "chosen": whole.decision.choose(logits),
    }
    key = hashlib.sha256(np.round(logits, 3).tobytes()).hexdigest()
    file = (
        run.cache.stage(
            "lessons", 1, [run.corpus.text_key(*_SPLITS), key], lambda to: write_arrays(to / "file", lessons)
        )
        / "file"
    )
    files = {STUDENT_NGRAMS: _teach_ngrams(run, file)}
    if (
        parts.trained.has_exits
        and is_bert(encoder := parts.files[ENCODER_FOLDER])
        and encoder_size(encoder)[1] > _LAYERS
    ):
        files |= _teach_encoder(run, encoder, file)
    names = dict.fromkeys([*parts.names, *(name.partition("/")[0] for name in files)])
    taught = replace(parts, files=parts.files | files, names=tuple(names))
    return Students(taught, held_back, replace(scored.take(labelled + held_back), splits=(UNLABELLED,)))


def _targets(logits: np.ndarray, several: bool) -> np.ndarray:
    if several:
        return logits.clip(-_SUREST, _SUREST).astype(np.float32)
    logs = log_softmax(logits, axis=1).clip(-_SUREST)
    return (logs - logs.mean(axis=1, keepdims=True)).astype(np.float32)


def _teach_ngrams(run: Run, lessons: Location) -> Location:
    vocabulary, counts = count_splits(run, _SPLITS)

    def build(folder: Location) -> None:
        fit = partial(_fit_ngrams, run.corpus, run.settings, vocabulary, counts, lessons)
        run.map("Teaching the n-grams", fit, [folder / "ridge"])

    return (
        run.cache.stage("student-ngrams", 1, [counts.name, file_digest(lessons), run.settings.evidence], build)
        / "ridge"
    )


def _fit_ngrams(
    corpus: Corpus, settings: Settings, vocabulary: Location, counts: Location, lessons: Location, out: Location
) -> None:
    given = read_arrays(lessons)
    rows, matrix = given["rows"], read_counts(counts, [shard for split in _SPLITS for shard in corpus.shards[split]])
    targets, chosen = given["targets"][rows], given["chosen"][rows]
    NgramModel.regress(Vocabulary.read(vocabulary), matrix[rows], targets, chosen, settings.evidence).write(out)


def _teach_encoder(run: Run, teacher: Location, lessons: Location) -> dict[str, Location]:
    tokens = [tokenise(run, source_encoder(run), *splits) for splits in (("train", "validation"), (UNLABELLED,))]

    def build(folder: Location) -> None:
        run.train(
            "Teaching a small encoder", partial(_distil, folder, teacher, tokens, lessons, run.corpus, run.settings)
        )

    inputs = [
        weights_key(teacher),
        [own.name for own in tokens],
        file_digest(lessons),
        run.settings.encoder.pooling,
        run.settings.seed,
    ]
    folder = run.cache.stage("student-encoder", 1, inputs, build)
    ranges = int8_ranges(run, folder / ENCODER_FOLDER)
    assert ranges
    files = {ENCODER_FOLDER: folder / ENCODER_FOLDER, HEADS_FILE: folder / HEADS_FILE, RANGES_FILE: ranges}
    return {f"{STUDENT_ENCODER}/{name}": file for name, file in files.items()}


def _distil(
    folder: Location,
    teacher: Location,
    token_folders: list[Location],
    lessons: Location,
    corpus: Corpus,
    settings: Settings,
    report: Report,
) -> None:
    from docsieve.encoder.finetune import FineTuning
    from docsieve.encoder.torch_model import Encoder
    from docsieve.training.loop import discard_checkpoint
    from docsieve.training.process_group import ProcessGroup

    encoder = Encoder(teacher, attention_dropout=False)
    del encoder.model.get_submodule(layers_name(teacher))[_LAYERS:]
    encoder.learning_rate = min(encoder.learning_rate * encoder.depth / _LAYERS, 1e-3)
    encoder.depth = encoder.model.config.num_hidden_layers = _LAYERS

    pieces = [read_tokens(own, corpus.shards[split]) for own, split in zip(token_folders, _SPLITS, strict=True)]
    values, lengths = (np.concatenate([getattr(own, name) for own in pieces]) for name in ("values", "lengths"))
    tokens, given = (
        TokenLists(values, np.cumsum(lengths) - lengths, lengths).prefixes(STUDENT_TOKENS),
        read_arrays(lessons),
    )
    rows = np.random.default_rng(settings.seed).permutation(given["rows"])
    rows = rows[np.cumsum(tokens.lengths[rows]) <= _MOST_TOKENS]
    tuning = FineTuneSettings(epochs=_EPOCHS, batch_size=32, window=None, exit_weight=0)
    train, nothing = ((tokens.take(own), given["targets"][own]) for own in (rows, rows[:0]))
    task = FineTuning(encoder, settings.model_copy(update={"finetune": tuning}), len(corpus.labels), train, nothing)
    heads = task.run(folder, report)
    if ProcessGroup.current().leads:
        encoder.save(folder / ENCODER_FOLDER)
        heads.write(folder / HEADS_FILE)
        discard_checkpoint(folder)
