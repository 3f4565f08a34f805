"""PaSIG's stages, from a sharded corpus to a trained network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, Shard
from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.stages import encode_texts, encode_words, fine_tune, read_vectors, source_encoder, tokenise
from docsieve.encoder.tokens import Tokenizer
from docsieve.models.family import Trained
from docsieve.models.heads import encoder_heads
from docsieve.models.pasig.graph import TextGraph, edges_into_texts, text_word_edges
from docsieve.models.pasig.inference import PasigDescription
from docsieve.models.pasig.mean_vector_stages import average_texts, look_up_words
from docsieve.models.pasig.memory import refuse_too_large
from docsieve.models.pasig.prediction import NETWORK_FILE, WORD_VECTORS_FILE
from docsieve.models.pasig.statistics import GraphStatistics
from docsieve.models.pasig.text_edges.stages import TextEdges, build_text_edges
from docsieve.models.pasig.word_edge_stages import build_word_edges
from docsieve.models.sources import ENCODER_FOLDER, HEADS_FILE, VOCABULARY_FILE
from docsieve.progress import Report
from docsieve.store.arrays import read_sparse
from docsieve.store.location import Location
from docsieve.text.stop_words import stop_words
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Splitter, split_with
from docsieve.training.counting import Terms, build_counts, build_vocabulary, read_counts, without_spellings
from docsieve.training.run import Run

if TYPE_CHECKING:
    from docsieve.models.pasig.task import PasigTraining


@dataclass(frozen=True)
class GraphInputs:
    """What the stages before the GNN leave in the cache."""

    corpus: Corpus
    encoder: Location | None
    """None when a file of word vectors takes its place."""
    split: Splitter
    vocabulary: Location
    counts: Location
    word_vectors: Location
    text_vectors: Location
    """For the training and validation splits."""
    word_edges: Location | None = None
    text_edges: TextEdges | None = None

    def edges_into(self, shard: Shard, vocabulary: Vocabulary, settings: Settings) -> csr_array:
        """[texts, senders], for a shard outside the graph."""
        counts = vocabulary.counts(self.split(shard.texts()))
        return edges_into_texts(
            vocabulary, counts, settings.graph.enabled, self.text_edges and self.text_edges.into([shard])
        )


def prepare(run: Run) -> GraphInputs:
    refuse_too_large(run)
    settings = run.settings
    # First, so that a wrong name shows before the main encoder is fine-tuned.
    name = settings.text_edges.encoder or settings.encoder.name
    sentence_encoder = pretrained(run.cache, name) if settings.uses_text_edges else None
    inputs = _from_file(run, Location.of(settings.words.vectors)) if settings.words.vectors else _from_encoder(run)
    if settings.uses_word_edges:
        inputs = replace(inputs, word_edges=build_word_edges(run, inputs.split, inputs.vocabulary))
    if sentence_encoder:
        edges = build_text_edges(run, sentence_encoder, inputs.text_vectors, inputs.vocabulary, inputs.counts)
        inputs = replace(inputs, text_edges=edges)
    return inputs


def train(run: Run, inputs: GraphInputs) -> Trained:
    settings = run.settings

    def build(folder: Location) -> None:
        run.train("Training the graph network", partial(_train, folder, inputs, settings))

    upstream = [inputs.counts.name, inputs.word_vectors.parent.name, inputs.text_vectors.name]
    own = [settings.model, settings.seed, settings.graph, settings.gnn, settings.uses_ngrams]
    files, histories = {VOCABULARY_FILE: without_spellings(inputs.vocabulary)}, {}
    if inputs.encoder:
        files |= {ENCODER_FOLDER: inputs.encoder, HEADS_FILE: encoder_heads(run, inputs.encoder, inputs.text_vectors)}
        if settings.finetune.enabled:
            histories["Fine-tuning"] = inputs.encoder.parent / "history.json"
    else:
        files[WORD_VECTORS_FILE] = inputs.word_vectors
    if inputs.word_edges:
        upstream.append(inputs.word_edges.parent.name)
    if inputs.text_edges:
        upstream.append(inputs.text_edges.weight.parent.name)
        files |= inputs.text_edges.files
        histories["Sentence encoder"] = inputs.text_edges.tuned / "history.json"
    trained = run.cache.stage("network", 2, [run.corpus.key("train", "validation"), upstream, own], build)
    return Trained(
        files=files | {NETWORK_FILE: trained / NETWORK_FILE},
        network=PasigDescription.of(settings).model_dump(),
        histories=histories | {"Graph network": trained / "history.json"},
        vectors=partial(_vectors, run, inputs) if inputs.encoder else None,
        words_are_tokens=bool(inputs.encoder) and settings.words.nodes == "tokens",
        has_exits=bool(inputs.encoder) and not inputs.text_edges,  # Text edges put every text through a second encoder.
        diagnostics=partial(_diagnostics, run, inputs),
    )


def load_graph(inputs: GraphInputs, settings: Settings) -> TextGraph:
    train = inputs.corpus.shards["train"]
    return TextGraph.build(
        text_word_edges(Vocabulary.read(inputs.vocabulary), read_counts(inputs.counts, train), settings.graph.enabled),
        settings.graph.degree,
        word_word=read_sparse(inputs.word_edges) if inputs.word_edges else None,
        text_text=inputs.text_edges.into(train) if inputs.text_edges else None,
    )


def load_training(inputs: GraphInputs, settings: Settings) -> PasigTraining:
    """Read the graph into this process."""
    from docsieve.models.pasig.task import PasigTraining, UnseenTexts

    corpus, vocabulary, graph = inputs.corpus, Vocabulary.read(inputs.vocabulary), load_graph(inputs, settings)
    train, held = corpus.shards["train"], corpus.shards["validation"]
    files = [inputs.word_vectors, *(inputs.text_vectors / shard.name for shard in train)]
    features = read_vectors(files, len(graph.scale), np.float16)  # Half the memory, for the largest thing here.
    senders = len(graph.scale) if inputs.text_edges else graph.words
    edges = [inputs.edges_into(shard, vocabulary, settings) for shard in held]
    validation = UnseenTexts(
        read_vectors([inputs.text_vectors / shard.name for shard in held], corpus.rows("validation")),
        vstack(edges, "csr") if edges else csr_array((0, senders), dtype=np.float32),
        corpus.classes("validation"),
    )
    return PasigTraining(settings, graph, features, corpus.classes("train"), len(corpus.labels), validation)


def _from_encoder(run: Run) -> GraphInputs:
    words = run.settings.words
    stopped = stop_words(words.stop_words)
    source = source_encoder(run)
    tokenizer = cache(partial(Tokenizer, source, run.settings.encoder.max_tokens))
    if words.nodes == "tokens":
        terms = Terms(["tokens", source.parent.name], partial(split_with, tokenizer().split))
        stopped = _as_tokens(stopped, tokenizer())
    else:
        terms = Terms()
    vocabulary = build_vocabulary(run, terms, words.min_count, words.max_words, stopped)
    counts = build_counts(run, terms, vocabulary)

    def word_ids() -> pa.Array:
        return (tokenizer().token_ids if words.nodes == "tokens" else tokenizer().ids)(
            Vocabulary.read(vocabulary).words
        )

    tokens = tokenise(run, source, "train", "validation")
    encoder = fine_tune(run, source, tokens) if run.settings.finetune.enabled else source
    text_vectors = encode_texts(run, encoder, tokens, "train", "validation")
    word_vectors = encode_words(run, encoder, vocabulary, word_ids)
    return GraphInputs(run.corpus, encoder, terms.split, vocabulary, counts, word_vectors, text_vectors)


def _from_file(run: Run, file: Location) -> GraphInputs:
    """Without an encoder there are no tokens, so the nodes are whole words."""
    words, terms = run.settings.words, Terms()
    vocabulary = build_vocabulary(run, terms, words.min_count, words.max_words, stop_words(words.stop_words))
    word_vectors = look_up_words(run, file, vocabulary)
    counts = build_counts(run, terms, vocabulary)
    text_vectors = average_texts(run, vocabulary, word_vectors, "train", "validation")
    return GraphInputs(run.corpus, None, terms.split, vocabulary, counts, word_vectors, text_vectors)


def _as_tokens(words: Sequence[str], tokenizer: Tokenizer) -> tuple[str, ...]:
    """The tokens that are one of these words: a cased tokenizer has `The` too, and RoBERTa's marks a leading space."""
    spellings = [space + spelling for word in words for spelling in (word, word.capitalize()) for space in ("", " ")]
    lists = tokenizer.split(pa.array(spellings, pa.large_string())).to_pylist()
    return tuple(sorted({tokens[0] for tokens in lists if len(tokens) == 1}))


def _train(folder: Location, inputs: GraphInputs, settings: Settings, report: Report) -> None:
    from docsieve.training.loop import discard_checkpoint
    from docsieve.training.process_group import ProcessGroup

    training = load_training(inputs, settings)
    training.run(folder, report)
    if ProcessGroup.current().leads:
        training.write(folder / NETWORK_FILE)
        discard_checkpoint(folder)


def _vectors(run: Run, inputs: GraphInputs, split: str) -> Location:
    """The other splits' are only made now, after training."""
    assert inputs.encoder
    if split in ("train", "validation"):
        return inputs.text_vectors
    return encode_texts(run, inputs.encoder, tokenise(run, source_encoder(run), split), split)


def _diagnostics(run: Run, inputs: GraphInputs) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if run.settings.report.graph:
        (found["graph"],) = run.map("Measuring the graph", partial(_measure, inputs), [run.settings])
    if edges := inputs.text_edges:
        found["text_edges"] = edges.scores(run.corpus, edges.for_test(run) if run.corpus.rows("test") else None)
    return found


def _measure(inputs: GraphInputs, settings: Settings) -> GraphStatistics:
    labels, gnn = inputs.corpus.main_classes("train"), settings.gnn
    return GraphStatistics.of(load_graph(inputs, settings), labels, gnn.k1, gnn.k2, settings.seed)
