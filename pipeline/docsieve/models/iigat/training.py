"""IIGAT's stages, from a sharded corpus to a trained network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, Shard
from docsieve.encoder import word_vectors
from docsieve.encoder.pretrained import pretrained
from docsieve.errors import DocsieveError
from docsieve.models.family import Trained
from docsieve.models.iigat.graph import SCHEMA, build_graphs
from docsieve.models.iigat.pairs import WordPairs, common_pairs
from docsieve.models.iigat.settings import IigatDescription, IigatSettings
from docsieve.models.iigat.words import Lexicon, NltkSplitter
from docsieve.progress import Report, progress
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.text.stop_words import stop_words
from docsieve.text.vocabulary import Vocabulary
from docsieve.training.counting import Terms, build_vocabulary, without_spellings
from docsieve.training.run import Run

if TYPE_CHECKING:
    from docsieve.models.iigat.task import IigatTraining


@dataclass(frozen=True)
class DocumentGraphs:
    """What the stages before the network leave in the cache."""

    corpus: Corpus
    vocabulary: Location
    words: Location
    """A folder with `lexicon.safetensors` and `vectors.safetensors`."""
    graphs: Location
    """A folder with a Parquet file for each training and validation shard."""


def prepare(run: Run) -> DocumentGraphs:
    words, settings = run.settings.words, run.settings.iigat
    load, source, source_key = _vector_source(run)
    stopped = stop_words(words.stop_words)
    terms = Terms(
        ["nltk", settings.tokenizer, settings.max_tokens], NltkSplitter(settings.tokenizer, settings.max_tokens)
    )
    vocabulary = build_vocabulary(run, terms, words.min_count, words.max_words, stopped)

    def look_up(folder: Location) -> None:
        with progress("Reading word vectors"):  # Here, because the user's file need not be on a shared disk.
            found = load(source, Vocabulary.read(vocabulary).words, settings.extra_words, whiten=settings.whiten)
        write_arrays(folder / "vectors.safetensors", {"vectors": found.vectors})
        Lexicon.write(folder / "lexicon.safetensors", found.words, stopped)

    inputs = [vocabulary.parent.name, source_key, settings.extra_words, settings.whiten]
    table = run.cache.stage("lexicon", 2, inputs, look_up)

    def build(folder: Location) -> None:
        shards = [*run.corpus.shards["train"], *run.corpus.shards["validation"]]
        run.map("Building the graphs", partial(_build_graphs, folder, table / "lexicon.safetensors", settings), shards)

    inputs = [run.corpus.key("train", "validation"), table.name, settings.window]
    return DocumentGraphs(run.corpus, vocabulary, table, run.cache.stage("document-graphs", 1, inputs, build))


def train(run: Run, inputs: DocumentGraphs) -> Trained:
    settings = run.settings

    def build(folder: Location) -> None:
        run.train("Training the graph network", partial(_train, folder, inputs, settings))

    trained = run.cache.stage(
        "iigat", 4, [inputs.graphs.name, settings.iigat, settings.seed, settings.uses_ngrams], build
    )
    files = [
        without_spellings(inputs.vocabulary),
        inputs.words / "lexicon.safetensors",
        trained / "network.safetensors",
    ]
    return Trained(
        files={file.name: file for file in files},
        network=settings.iigat.model_dump(include=set(IigatDescription.model_fields)),
        histories={"Graph network": trained / "history.json"},
    )


def load_training(inputs: DocumentGraphs, settings: Settings) -> tuple[IigatTraining, WordPairs]:
    """Read the graphs into this process."""
    from docsieve.models.iigat.task import IigatTraining

    corpus, own = inputs.corpus, settings.iigat

    def read(shards: Sequence[Shard]) -> Iterator[pa.Table]:
        yield SCHEMA.empty_table()
        yield from ((inputs.graphs / shard.name).read_table() for shard in shards)

    shared = len(Vocabulary.read(inputs.vocabulary))  # The lexicon lists these words first.
    pairs, ppmi = common_pairs(read(corpus.shards["train"]), own.window, own.pair_min_count, own.max_pairs, shared)
    train, validation = (
        (pa.concat_tables(map(pairs.with_rows, read(corpus.shards[split]))).combine_chunks(), corpus.classes(split))
        for split in ("train", "validation")
    )
    vectors = read_arrays(inputs.words / "vectors.safetensors")["vectors"]
    return IigatTraining(settings, vectors, ppmi, len(corpus.labels), train, validation), pairs


def _vector_source(run: Run) -> tuple[Callable[..., word_vectors.WordVectors], Location, str]:
    """How to read the vectors, from where, and a name for what is there."""
    if name := run.settings.words.vectors:
        return word_vectors.from_file, Location.of(name), file_digest(Location.of(name))
    if not run.settings.iigat.encoder_vectors:
        raise DocsieveError(
            "These settings take word vectors from a file, as the IIGAT paper does with 300-dimensional GloVe. Pass "
            "--word-vectors FILE, or --set iigat.encoder_vectors=true to take them from the encoder."
        )
    encoder = pretrained(run.cache, run.settings.encoder.name)
    return word_vectors.from_encoder, encoder, encoder.parent.name


def _build_graphs(folder: Location, lexicon: Location, settings: IigatSettings, shard: Shard) -> None:
    ids = Lexicon(lexicon, settings).ids(shard.texts())
    (folder / shard.name).write_table(build_graphs(ids, settings.window))


def _train(folder: Location, inputs: DocumentGraphs, settings: Settings, report: Report) -> None:
    from docsieve.training.loop import discard_checkpoint
    from docsieve.training.process_group import ProcessGroup

    training, pairs = load_training(inputs, settings)
    training.run(folder, report)
    if ProcessGroup.current().leads:
        weights = {name: weight.cpu().numpy() for name, weight in training.model.state_dict().items()}
        write_arrays(
            folder / "network.safetensors", weights | {"words": training.projected_words(), "pairs": pairs.keys}
        )
        discard_checkpoint(folder)
