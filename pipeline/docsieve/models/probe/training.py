"""The probe's stages: encode the labelled texts and the pool, cross-validate, and refit on all labelled rows."""

from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.sparse import vstack

from docsieve.config.encoder import EncoderSettings
from docsieve.corpus.shards import Corpus
from docsieve.encoder.bert import encoder_size
from docsieve.encoder.heads import Heads
from docsieve.encoder.runtimes import encode, load_encoder
from docsieve.encoder.stages import encode_texts, read_vectors, source_encoder, tokenise
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.models.family import FOLDS, Trained
from docsieve.models.probe.learning import (
    Examples,
    Learner,
    keeps_pool,
    learner_alone,
    learner_with_pool,
    out_of_fold,
    right_answers,
)
from docsieve.models.probe.names import Names, name_texts
from docsieve.models.probe.record import PoolRecord
from docsieve.models.sources import ENCODER_FOLDER, HEADS_FILE, VOCABULARY_FILE
from docsieve.progress import log
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import split_words
from docsieve.training.counting import Terms, build_vocabulary, without_spellings
from docsieve.training.run import Run

_LABELLED, _POOL = ("train", "validation"), "unlabelled"
_MOST_GRAPH_TEXTS = 50_000  # Finding their neighbours takes quadratic time.
_MOST_GRAPH_WORDS = 20_000


@dataclass(frozen=True)
class ProbeInputs:
    corpus: Corpus
    settings: EncoderSettings
    encoder: Location
    vectors: dict[str, Location]
    """For each labelled split, and for the pool if there is one, the folder of its shards' vectors."""
    graph_words: Location | None
    """With a pool, the vocabulary of the graph's word nodes. It is not saved with the model."""

    @property
    def learned_splits(self) -> tuple[str, ...]:
        """A validation file of the user's own stays held out."""
        return _LABELLED if self.corpus.validation_was_cut or not self.corpus.rows("validation") else ("train",)

    def read(self, *splits: str) -> np.ndarray:
        files = [self.vectors[split] / shard.name for split in splits for shard in self.corpus.shards[split]]
        return read_vectors(files, sum(map(self.corpus.rows, splits)))


def prepare(run: Run) -> ProbeInputs:
    corpus, encoder = run.corpus, source_encoder(run)
    vectors, words = dict.fromkeys(_LABELLED, _encoded(run, encoder, *_LABELLED)), None
    if corpus.rows(_POOL) and sum(map(corpus.rows, _LABELLED)) < _MOST_GRAPH_TEXTS:
        vectors[_POOL] = _encoded(run, encoder, _POOL)
        words = build_vocabulary(run, Terms(), 2, _MOST_GRAPH_WORDS, splits=("train", _POOL))
    return ProbeInputs(corpus, run.settings.encoder, encoder, vectors, words)


def train(run: Run, inputs: ProbeInputs) -> Trained:
    def build(folder: Location) -> None:
        run.map("Spreading the labels" if inputs.graph_words else "Fitting the probe", partial(_fit, inputs), [folder])

    upstream = (
        [folder.name for folder in inputs.vectors.values()],
        inputs.graph_words and inputs.graph_words.parent.name,
    )
    folder = run.cache.stage("few-label-probe", 2, [run.corpus.key(*_LABELLED), inputs.learned_splits, upstream], build)
    pool = PoolRecord(**(folder / "pool.json").read_json()) if inputs.graph_words else None
    if pool:
        log.info("%s", pool.describe())
    files = {ENCODER_FOLDER: inputs.encoder, HEADS_FILE: folder / HEADS_FILE}
    if not run.settings.uses_ngrams:  # Drift counts a text's unknown words, and the n-grams' vocabulary is missing.
        kept = run.settings.words
        files[VOCABULARY_FILE] = without_spellings(build_vocabulary(run, Terms(), kept.min_count, kept.max_words))
    return Trained(
        files=files,
        network=None,
        vectors=lambda split: inputs.vectors.get(split) or _encoded(run, inputs.encoder, split),
        has_exits=True,
        out_of_fold=read_arrays(folder / "held-out") if inputs.learned_splits == _LABELLED else None,
        diagnostics=lambda: {"unlabelled": pool},
    )


def _encoded(run: Run, encoder: Location, *splits: str) -> Location:
    return encode_texts(run, encoder, tokenise(run, encoder, *splits), *splits)


def _fit(inputs: ProbeInputs, folder: Location) -> None:
    corpus, splits = inputs.corpus, inputs.learned_splits
    labels = np.concatenate([corpus.classes(split) for split in splits])
    examples = Examples(inputs.read(*splits), labels, len(corpus.labels), _names(inputs))

    def held_out(learner: Learner) -> tuple[np.ndarray, np.ndarray]:
        """The held-out texts' logits, and whether they are right."""
        if splits == _LABELLED:
            return (logits := out_of_fold(examples, learner, corpus.folds(FOLDS))), right_answers(logits, labels)
        logits = learner(np.arange(len(labels))).logits(inputs.read("validation"))
        return logits, right_answers(logits, corpus.classes("validation"))

    learner = learner_alone(examples)
    logits, right = held_out(learner)
    if inputs.graph_words:
        texts, on_topic, taught = _with_pool(inputs, examples, Vocabulary.read(inputs.graph_words))
        record = PoolRecord(texts, on_topic, float(right.mean()), None, kept=False)
        if on_topic:
            taught_logits, taught_right = held_out(taught)
            kept = keeps_pool(right, taught_right, examples.several, on_topic / texts)
            record = PoolRecord(texts, on_topic, float(right.mean()), float(taught_right.mean()), kept)
            if kept:
                learner, logits = taught, taught_logits
        (folder / "pool.json").write_json(asdict(record))
    probe, (_, depth) = learner(np.arange(len(labels))), encoder_size(inputs.encoder)
    Heads(np.array([depth]), probe.weights[None], probe.bias[None]).write(folder / HEADS_FILE)
    write_arrays(folder / "held-out", {"encoder": logits})


def _names(inputs: ProbeInputs) -> Names | None:
    if not (texts := name_texts(inputs.corpus.labels)):
        return None
    ids = Tokenizer(inputs.encoder, inputs.settings.max_tokens).ids(pa.array(texts, pa.large_string()))
    return Names.of(encode(load_encoder(inputs.encoder), TokenLists.of(ids), inputs.settings.pooling))


def _with_pool(inputs: ProbeInputs, examples: Examples, vocabulary: Vocabulary) -> tuple[int, int, Learner]:
    """How many unlabelled texts were looked at, how many are on topic, and the learner that uses those."""
    from docsieve.models.probe.pool import Pool

    shards = [shard for split in (*inputs.learned_splits, _POOL) for shard in inputs.corpus.shards[split]]
    words = vstack([vocabulary.tfidf(vocabulary.counts(split_words(shard.texts()))) for shard in shards], "csr")
    unlabelled = inputs.read(_POOL)[: _MOST_GRAPH_TEXTS - len(examples.labels)]  # They are in random order.
    pool = Pool.join(examples.vectors, unlabelled, words)
    return len(unlabelled), len(pool.rows), learner_with_pool(examples, pool)
