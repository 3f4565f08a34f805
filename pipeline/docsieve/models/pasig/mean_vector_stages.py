"""The stages that take the encoder's place when PaSIG is given a file of word vectors."""

from functools import partial

from docsieve.corpus.shards import Shard
from docsieve.encoder.word_vectors import from_file
from docsieve.errors import DocsieveError
from docsieve.models.pasig.mean_vectors import MeanVectors
from docsieve.progress import progress
from docsieve.store.arrays import write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import split_words
from docsieve.training.run import Run


def look_up_words(run: Run, source: Location, vocabulary: Location) -> Location:
    """A file with a vector for each word of the vocabulary. Only this process reads `source`."""

    def build(folder: Location) -> None:
        if not len(words := Vocabulary.read(vocabulary).words):
            raise DocsieveError("No word is frequent enough to be given a vector. Lower words.min_count.")
        with progress("Reading the word vectors"):
            write_arrays(folder / "words", {"vectors": from_file(source, words).vectors})

    return run.cache.stage("static-vectors", 1, [file_digest(source), vocabulary.parent.name], build) / "words"


def average_texts(run: Run, vocabulary: Location, word_vectors: Location, *splits: str) -> Location:
    """A folder with each shard's vectors, for `read_vectors`."""

    def build(folder: Location) -> None:
        shards = [shard for split in splits for shard in run.corpus.shards[split]]
        run.map("Averaging word vectors", partial(_average, folder, vocabulary, word_vectors), shards)

    return run.cache.stage("mean-vectors", 1, [run.corpus.key(*splits), word_vectors.parent.name], build)


def _average(folder: Location, vocabulary: Location, word_vectors: Location, shard: Shard) -> None:
    vectors = MeanVectors(Vocabulary.read(vocabulary), word_vectors)(split_words(shard.texts()))
    write_arrays(folder / shard.name, {"vectors": vectors})
