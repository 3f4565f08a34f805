"""PaSIG's stages, from a sharded corpus to a trained network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from docsieve.cascade.encoder_exits import encoder_heads, int8_ranges, read_validation
from docsieve.cascade.exits import HEADS_FILE
from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, Shard
from docsieve.encoder.heads import Heads
from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.stages import encode_texts, encode_words, fine_tune, read_vectors, tokenise
from docsieve.encoder.tokens import Tokenizer
from docsieve.models.pasig.graph import TextGraph, edges_into_texts, text_word_edges
from docsieve.models.pasig.mean_vector_stages import average_texts, look_up_words
from docsieve.models.pasig.memory import refuse_too_large
from docsieve.models.pasig.statistics import GraphStatistics
from docsieve.models.pasig.text_edges.stages import TextEdges, build_text_edges
from docsieve.models.pasig.word_edge_stages import build_word_edges
from docsieve.progress import Report
from docsieve.store.arrays import read_arrays, read_sparse
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Splitter, split_words, stop_words
from docsieve.training.counting import Splitting, build_counts, build_vocabulary, read_counts
from docsieve.training.run import Exits, Fitted, Run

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

    def features(self, shard: Shard) -> np.ndarray:
        return read_arrays(self.text_vectors / shard.name)["vectors"]

    def similar(self, shard: Shard) -> csr_array | None:
        return self.text_edges.into([shard]) if self.text_edges else None

    def edges_into(self, shard: Shard, vocabulary: Vocabulary, settings: Settings) -> csr_array:
        """[texts, senders], for a shard outside the graph."""
        counts = vocabulary.counts(self.split(shard.texts()))
        return edges_into_texts(vocabulary, counts, settings.graph.enabled, self.similar(shard))


def fit_pasig(run: Run) -> Fitted:
    settings, inputs = run.settings, prepare_graph(run)

    def build(folder: Location) -> None:
        run.train("Training the graph network", partial(_train, folder, inputs, settings))

    upstream = [inputs.counts.name, inputs.word_vectors.parent.name, inputs.text_vectors.name]
    own = [settings.model, settings.seed, settings.graph, settings.gnn, settings.uses_evidence]
    files, histories = {"vocabulary.parquet": inputs.vocabulary}, {}
    if inputs.encoder:
        files["encoder"] = inputs.encoder
        if settings.finetune.enabled:
            histories["Fine-tuning"] = inputs.encoder.parent / "history.json"
    else:
        files["word_vectors.safetensors"] = inputs.word_vectors
    if inputs.word_edges:
        upstream.append(inputs.word_edges.parent.name)
    if inputs.text_edges:
        upstream.append(inputs.text_edges.weight.parent.name)
        files |= inputs.text_edges.files
        histories["Sentence encoder"] = inputs.text_edges.tuned / "history.json"
    trained = run.cache.stage("network", 1, [run.corpus.key("train", "validation"), upstream, own], build)
    network, for_split = trained / "network.safetensors", cache(partial(_for_split, run, inputs))
    edges, heads = inputs.text_edges, inputs.encoder and encoder_heads(run, inputs.encoder, inputs.text_vectors)
    files |= {HEADS_FILE: heads} if heads and settings.uses_evidence else {}
    return Fitted(
        files={**files, "network.safetensors": network},
        logits=lambda split: _logits(for_split(split), network, settings, split),
        split=inputs.split,
        encoder_logits=(lambda split: _encoder_logits(for_split(split), heads, split)) if heads else None,
        # With text edges a second encoder reads every text, so shortcuts through the first would save little.
        read_exits=partial(_read_exits, run, inputs, network, heads) if heads and not edges else None,
        histories={**histories, "Graph network": trained / "history.json"},
        vectors=lambda split: _document_vectors(for_split(split), network, settings, split),
        graph=lambda: run.map("Measuring the graph", partial(_measure, inputs), [settings])[0],
        text_edges=(lambda: edges.scores(run.corpus, for_split("test").text_edges)) if edges else None,
    )


def prepare_graph(run: Run) -> GraphInputs:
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
    source = pretrained(run.cache, run.settings.encoder.name)
    tokenizer = cache(partial(Tokenizer, source, run.settings.encoder.max_tokens))
    if words.nodes == "tokens":
        splitting = Splitting(tokenizer().split, ["tokens", source.parent.name])
        stopped = _as_tokens(stopped, splitting.split)
    else:
        splitting = Splitting(split_words, "words")
    vocabulary = build_vocabulary(run, splitting, words.min_count, words.max_words, stopped)
    counts = build_counts(run, splitting, vocabulary)

    def word_ids() -> pa.Array:
        return (tokenizer().token_ids if words.nodes == "tokens" else tokenizer().ids)(
            Vocabulary.read(vocabulary).words
        )

    tokens = tokenise(run, source, "train", "validation")
    encoder = fine_tune(run, source, tokens) if run.settings.finetune.enabled else source
    text_vectors = encode_texts(run, encoder, tokens, "train", "validation")
    word_vectors = encode_words(run, encoder, vocabulary, word_ids)
    return GraphInputs(run.corpus, encoder, splitting.split, vocabulary, counts, word_vectors, text_vectors)


def _from_file(run: Run, file: Location) -> GraphInputs:
    """Without an encoder there are no tokens, so the nodes are whole words."""
    words, splitting = run.settings.words, Splitting(split_words, "words")
    vocabulary = build_vocabulary(run, splitting, words.min_count, words.max_words, stop_words(words.stop_words))
    word_vectors = look_up_words(run, file, vocabulary)
    counts = build_counts(run, splitting, vocabulary)
    text_vectors = average_texts(run, vocabulary, word_vectors, "train", "validation")
    return GraphInputs(run.corpus, None, splitting.split, vocabulary, counts, word_vectors, text_vectors)


def _as_tokens(words: Sequence[str], split: Splitter) -> tuple[str, ...]:
    """The tokens that are one of these words: a cased tokenizer has `The` too, and RoBERTa's marks a leading space."""
    spellings = [space + spelling for word in words for spelling in (word, word.capitalize()) for space in ("", " ")]
    lists = split(pa.array(spellings, pa.large_string())).to_pylist()
    return tuple(sorted({tokens[0] for tokens in lists if len(tokens) == 1}))


def _train(folder: Location, inputs: GraphInputs, settings: Settings, report: Report) -> None:
    from docsieve.training.loop import discard_checkpoint
    from docsieve.training.process_group import ProcessGroup

    model = load_training(inputs, settings).run(folder, report)
    if ProcessGroup.current().leads:
        model.write(folder / "network.safetensors")
        discard_checkpoint(folder)


def _for_split(run: Run, inputs: GraphInputs, split: str) -> GraphInputs:
    """With that split's text vectors and text edges. The test split's are only made now, after training."""
    if split != "test" or not run.corpus.rows(split):
        return inputs
    if inputs.encoder:
        tokens = tokenise(run, pretrained(run.cache, run.settings.encoder.name), split)
        vectors = encode_texts(run, inputs.encoder, tokens, split)
    else:
        vectors = average_texts(run, inputs.vocabulary, inputs.word_vectors, split)
    return replace(inputs, text_vectors=vectors, text_edges=inputs.text_edges and inputs.text_edges.for_test(run))


def _logits(inputs: GraphInputs, file: Location, settings: Settings, split: str) -> np.ndarray:
    logits = _network(inputs, file, settings)
    shards = inputs.corpus.shards[split]
    return np.concatenate([logits(inputs.split(s.texts()), inputs.features(s), inputs.similar(s)) for s in shards])


def _network(inputs: GraphInputs, file: Location, settings: Settings) -> Callable[..., np.ndarray]:
    from docsieve.models.pasig.inference import CachedPaSIG
    from docsieve.models.pasig.prediction import graph_logits

    return partial(graph_logits, CachedPaSIG.read(file, settings), Vocabulary.read(inputs.vocabulary))


def _encoder_logits(inputs: GraphInputs, file: Location, split: str) -> np.ndarray:
    heads = Heads.read(file)
    return np.concatenate([heads.logits(heads.depth, inputs.features(shard)) for shard in inputs.corpus.shards[split]])


def _read_exits(
    run: Run, inputs: GraphInputs, network: Location, heads: Location, rows: np.ndarray, int8: bool
) -> Exits:
    assert inputs.encoder
    ranges = int8_ranges(run, inputs.encoder) if int8 else None
    found, last = read_validation(run, inputs.encoder, heads, ranges, rows), Heads.read(heads)
    logits = _network(inputs, network, run.settings)(inputs.split(run.corpus.texts("validation", rows)), found.vectors)
    return Exits([logits, last.logits(last.depth, found.vectors)], found.heads, found.tokens, last.depth, ranges)


def _document_vectors(inputs: GraphInputs, file: Location, settings: Settings, split: str) -> Iterator[np.ndarray]:
    """What enters the last layer. Its output, the logits, would put two classes on a line."""
    from docsieve.models.pasig.inference import CachedPaSIG

    model, vocabulary = CachedPaSIG.read(file, settings), Vocabulary.read(inputs.vocabulary)
    model.network.layers = model.network.layers[:-1]
    model.messages.pop()
    for shard in inputs.corpus.shards[split]:
        vectors = inputs.features(shard)
        if model.messages:
            vectors = model.logits(vectors, inputs.edges_into(shard, vocabulary, settings)).relu().numpy()
        yield vectors


def _measure(inputs: GraphInputs, settings: Settings) -> GraphStatistics:
    labels, gnn = inputs.corpus.main_classes("train"), settings.gnn
    return GraphStatistics.of(load_graph(inputs, settings), labels, gnn.k1, gnn.k2, settings.seed)
