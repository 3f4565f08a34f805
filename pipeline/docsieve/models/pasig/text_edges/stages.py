"""The stages that add edges between PaSIG's texts: draw pairs, fine-tune on them, search, and rescale."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, vstack

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, Shard
from docsieve.encoder.stages import encode_texts, read_tokens, read_vectors, tokenise
from docsieve.errors import DocsieveError
from docsieve.models.pasig.statistics import TextEdgeScores
from docsieve.models.pasig.text_edges.pairs import TextPairs, draw_pairs
from docsieve.progress import Report
from docsieve.store.arrays import read_arrays, read_sparse, write_arrays, write_sparse
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.training.counting import read_counts
from docsieve.training.run import Run

_SEEN = ("train", "validation")


@dataclass(frozen=True)
class TextEdges:
    """What these stages leave in the cache."""

    source: Location
    """The sentence encoder before fine-tuning."""
    tuned: Location
    index: Location
    cosines: Location
    """For each shard of the training and validation splits or, after `for_test`, of the test split."""
    weight: Location
    """The factor that turns a cosine into an edge's weight."""

    @property
    def files(self) -> dict[str, Location]:
        """For `SimilarTexts`."""
        files = {"encoder": self.tuned / "encoder", "index.safetensors": self.index, "weight.json": self.weight}
        return {f"text_edges/{name}": file for name, file in files.items()}

    def into(self, shards: Sequence[Shard]) -> csr_array:
        """[the shards' texts, training texts]: the paper's G or F."""
        return self.weight.read_json() * vstack([read_sparse(self.cosines / shard.name) for shard in shards], "csr")

    def for_test(self, run: Run) -> TextEdges:
        vectors = _encode(run, self.tuned, tokenise(run, self.source, "test"), "test")
        return replace(self, cosines=_search(run, self.index, vectors, "test"))

    def hit_rate(self, corpus: Corpus, split: str) -> float | None:
        receivers, senders = self.into(corpus.shards[split]).nonzero()
        hits = corpus.main_classes(split)[receivers] == corpus.main_classes("train")[senders]
        return float(hits.mean()) if len(hits) else None

    def scores(self, corpus: Corpus, test: TextEdges | None) -> TextEdgeScores:
        """`test` comes from `for_test`."""
        splits = {"train": self, "validation": self, "test": test}
        rates = {
            split: edges.hit_rate(corpus, split) for split, edges in splits.items() if edges and corpus.rows(split)
        }
        threshold, accuracy = (self.tuned / "threshold.json").read_json()
        return TextEdgeScores(threshold, accuracy, rates)


def build_text_edges(
    run: Run, source: Location, text_vectors: Location, vocabulary: Location, counts: Location
) -> TextEdges:
    """`text_vectors` are the graph's node features, and are only clustered. `source` learns to measure similarity."""
    corpus, settings, train = run.corpus, run.settings, run.corpus.shards["train"]
    own, tokens = settings.text_edges, tokenise(run, source, *_SEEN)

    def build_pairs(folder: Location) -> None:
        run.map("Drawing pairs of texts", partial(_draw, corpus, text_vectors, settings), [folder])

    drawing = [corpus.key(*_SEEN), text_vectors.name, own.clusters, own.pairs, settings.seed]
    pairs = run.cache.stage("text-pairs", 1, drawing, build_pairs)

    def build_encoder(folder: Location) -> None:
        tune = partial(_fine_tune, folder, source, tokens, pairs, corpus, settings)
        run.train("Fine-tuning the sentence encoder", tune)

    switches = [settings.finetune.embeddings, settings.finetune.attention_dropout]
    tuning = [source.parent.name, tokens.name, pairs.name, own.epochs, own.learning_rate, own.batch_size, switches]
    tuned = run.cache.stage("sentence-encoder", 1, tuning, build_encoder)
    vectors = _encode(run, tuned, tokens, *_SEEN)

    def build_index(folder: Location) -> None:
        joined = read_vectors([vectors / shard.name for shard in train], corpus.rows("train"), np.float16)
        write_arrays(folder / "index", {"vectors": joined})

    index = run.cache.stage("text-index", 1, vectors.name, build_index) / "index"
    cosines = _search(run, index, vectors, *_SEEN)

    def build_weight(folder: Location) -> None:
        run.map("Rescaling text edges", partial(_rescale, train, vocabulary, counts, cosines), [folder / "weight"])

    weight = run.cache.stage("text-edge-weight", 1, [cosines.name, counts.name], build_weight) / "weight"
    return TextEdges(source, tuned, index, cosines, weight)


def _draw(corpus: Corpus, text_vectors: Location, settings: Settings, folder: Location) -> None:
    """Validation pairs are of validation texts, so that the threshold is measured on texts that training never saw."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.exceptions import ConvergenceWarning

    own, random = settings.text_edges, np.random.default_rng(settings.seed)
    vectors = {
        s: read_vectors([text_vectors / shard.name for shard in corpus.shards[s]], corpus.rows(s)) for s in _SEEN
    }
    count = min(own.clusters or len(corpus.labels), corpus.rows("train"))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Fewer distinct texts than clusters.
        means = MiniBatchKMeans(count, n_init=3, random_state=settings.seed).fit(vectors["train"])
    for split in _SEEN:
        clusters = means.predict(vectors[split]) if corpus.rows(split) else np.empty(0, np.int64)
        pairs = draw_pairs(clusters, corpus.main_classes(split), own.pairs, random)
        if split == "train" and not len(pairs.same):
            raise DocsieveError("Text edges need two training texts with the same label. Add texts, or turn them off.")
        write_arrays(folder / split, vars(pairs))


def _fine_tune(
    folder: Location,
    source: Location,
    tokens: Location,
    pairs: Location,
    corpus: Corpus,
    settings: Settings,
    report: Report,
) -> None:
    from docsieve.encoder.torch_model import Encoder
    from docsieve.models.pasig.text_edges.task import SimilarityTraining
    from docsieve.training.loop import discard_checkpoint
    from docsieve.training.process_group import ProcessGroup

    encoder = Encoder(source, attention_dropout=settings.finetune.attention_dropout)
    train, validation = ((read_tokens(tokens, corpus.shards[s]), TextPairs(**read_arrays(pairs / s))) for s in _SEEN)
    training = SimilarityTraining(encoder, settings, train, validation)
    training.run(folder, report)
    if ProcessGroup.current().leads:
        encoder.save(folder / "encoder")
        (folder / "threshold.json").write_json(training.threshold())
        discard_checkpoint(folder)


def _encode(run: Run, tuned: Location, tokens: Location, *splits: str) -> Location:
    """A sentence vector is the mean of the tokens' outputs, however the main encoder pools."""
    encoder = run.settings.encoder.model_copy(update={"pooling": "mean"})
    run = replace(run, settings=run.settings.model_copy(update={"encoder": encoder}))
    return encode_texts(run, tuned / "encoder", tokens, *splits)


def _search(run: Run, index: Location, vectors: Location, *splits: str) -> Location:
    """A folder with each shard's cosines."""
    neighbours = run.settings.text_edges.neighbours

    def build(folder: Location) -> None:
        work = []
        for split in splits:
            start = 0
            for shard in run.corpus.shards[split]:
                work.append((shard, start if split == "train" else None))
                start += shard.rows
        run.map("Finding similar texts", partial(_search_shard, folder, index, vectors, neighbours), work)

    return run.cache.stage("similar-texts", 1, [index.parent.name, vectors.name, neighbours], build)


def _search_shard(
    folder: Location, index: Location, vectors: Location, neighbours: int, item: tuple[Shard, int | None]
) -> None:
    """`item` is a shard and, if it is in the index, its first row there."""
    from docsieve.models.pasig.text_edges.index import TextIndex

    shard, start = item
    own = None if start is None else start + np.arange(shard.rows)
    found = TextIndex.read(index, neighbours).cosines(read_arrays(vectors / shard.name)["vectors"], own)
    write_sparse(folder / shard.name, found)


def _rescale(train: Sequence[Shard], vocabulary: Location, counts: Location, cosines: Location, out: Location) -> None:
    """Give text-text edges the mean weight that text-word edges have."""
    text_word = Vocabulary.read(vocabulary).tfidf(read_counts(counts, train)).data
    text_text = np.concatenate([read_sparse(cosines / shard.name).data for shard in train])
    out.write_json(float(text_word.mean() / text_text.mean()) if len(text_word) and len(text_text) else 1.0)
