"""PaSIG's stages, from a sharded corpus to a trained network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from docsieve.classifier.scores import Scores
from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, Shard
from docsieve.features.pretrained import pretrained
from docsieve.features.tokens import Tokenizer
from docsieve.features.vocabulary import Vocabulary
from docsieve.features.words import Splitter, split_words, stop_words
from docsieve.graphs.text_graph import TextGraph, text_word_edges
from docsieve.progress import Report
from docsieve.recipes.counting import Splitting, build_counts, build_vocabulary, read_counts
from docsieve.recipes.encoding import encode_texts, encode_words, fine_tune, read_vectors, tokenise
from docsieve.recipes.run import Fitted, Run
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location

if TYPE_CHECKING:
    from docsieve.training.pasig import PasigTraining


@dataclass(frozen=True)
class GraphInputs:
    """What the stages before the GNN leave in the cache."""

    corpus: Corpus
    encoder: Location
    split: Splitter
    vocabulary: Location
    counts: Location
    word_vectors: Location
    text_vectors: Location
    """For the training and validation splits."""


def fit_pasig(run: Run) -> Fitted:
    settings, inputs = run.settings, prepare_graph(run)

    def build(folder: Location) -> None:
        run.train("Training the graph network", partial(_train, folder, inputs, settings))

    upstream = [inputs.counts.name, inputs.word_vectors.parent.name, inputs.text_vectors.name]
    own = [settings.model, settings.seed, settings.graph, settings.gnn]
    trained = run.cache.stage("network", 1, [run.corpus.key("train", "validation"), upstream, own], build)

    def scores(split: str) -> Scores:
        vectors = inputs.text_vectors
        if split == "test":
            source = pretrained(run.cache, settings.encoder.name)
            vectors = encode_texts(run, inputs.encoder, tokenise(run, source, split), split)
        return _score(trained, inputs, settings, vectors, run.corpus.shards[split])

    files = {
        "encoder": inputs.encoder,
        "vocabulary.parquet": inputs.vocabulary,
        "network.safetensors": trained / "network.safetensors",
    }
    histories = {"Fine-tuning": inputs.encoder.parent / "history.json"} if settings.finetune.enabled else {}
    return Fitted(files, scores, {**histories, "Graph network": trained / "history.json"})


def prepare_graph(run: Run) -> GraphInputs:
    words = run.settings.words
    stopped = stop_words(words.stop_words)
    source = pretrained(run.cache, run.settings.encoder.name)
    tokenizer = cache(partial(Tokenizer, source, run.settings.encoder.max_tokens))
    if words.nodes == "tokens":
        splitting = Splitting(tokenizer().split, ["tokens", source.parent.name])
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


def load_training(inputs: GraphInputs, settings: Settings) -> "PasigTraining":
    """Read the graph into this process."""
    from docsieve.training.pasig import PasigTraining, UnseenTexts

    corpus, vocabulary = inputs.corpus, Vocabulary.read(inputs.vocabulary)
    train, held = corpus.shards["train"], corpus.shards["validation"]
    edges = partial(text_word_edges, vocabulary, enabled=settings.graph.enabled)
    graph = TextGraph.build(edges(read_counts(inputs.counts, train)), settings.graph.degree)
    files = [inputs.word_vectors, *(inputs.text_vectors / shard.name for shard in train)]
    features = read_vectors(files, len(graph.scale), np.float16)  # Half the memory, for the largest thing here.
    counts = [vocabulary.counts(inputs.split(shard.texts())) for shard in held]
    validation = UnseenTexts(
        read_vectors([inputs.text_vectors / shard.name for shard in held], corpus.rows("validation")),
        edges(vstack(counts, "csr") if counts else csr_array((0, len(vocabulary)), dtype=np.float32)),
        corpus.classes("validation"),
    )
    return PasigTraining(settings, graph, features, corpus.classes("train"), len(corpus.labels), validation)


def _train(folder: Location, inputs: GraphInputs, settings: Settings, report: Report) -> None:
    from docsieve.training.loop import discard_checkpoint
    from docsieve.training.team import Team

    model = load_training(inputs, settings).run(folder, report)
    if Team.current().leads:
        model.write(folder / "network.safetensors")
        discard_checkpoint(folder)


def _score(
    trained: Location, inputs: GraphInputs, settings: Settings, vectors: Location, shards: Sequence[Shard]
) -> Scores:
    from docsieve.classifier.pasig import graph_scores
    from docsieve.models.pasig_inference import CachedPaSIG

    network = CachedPaSIG.read(trained / "network.safetensors", settings)
    score = partial(graph_scores, network, Vocabulary.read(inputs.vocabulary), inputs.split)
    return Scores.join([score(shard.texts(), read_arrays(vectors / shard.name)["vectors"]) for shard in shards])
