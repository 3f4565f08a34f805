"""Stages that use the encoder: tokenise once, fine-tune, and encode texts and words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, Shard
from docsieve.encoder.tokens import Pooling, Tokenizer, TokenLists, warn_of_unknown
from docsieve.progress import Report
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.training.run import Run

_WORDS_PER_TASK = 4096


@dataclass(frozen=True)
class Encoding:
    """One file of token ids to encode, and where its vectors go."""

    tokens: Location
    vectors: Location
    pooling: Pooling


def tokenise(run: Run, encoder: Location, *splits: str) -> Location:
    """A folder with each shard's token ids."""
    max_tokens = run.settings.encoder.max_tokens

    def build(folder: Location) -> None:
        shards = [shard for split in splits for shard in run.corpus.shards[split]]
        counts = run.map("Tokenising", partial(_tokenise, folder, encoder, max_tokens), shards)
        (folder / "unknown.json").write_json(sum(unknown for unknown, _ in counts) / max(sum(n for _, n in counts), 1))

    folder = run.cache.stage("tokens", 1, [run.corpus.key(*splits), encoder.parent.name, max_tokens], build)
    warn_of_unknown((folder / "unknown.json").read_json(), f"the tokens in the {splits[0]} split")
    return folder


def fine_tune(run: Run, encoder: Location, tokens: Location) -> Location:
    """The fine-tuned encoder's folder."""
    settings = run.settings
    if settings.encoder.seed is not None:
        settings = settings.model_copy(update={"seed": settings.encoder.seed})

    def build(folder: Location) -> None:
        run.train("Fine-tuning", partial(_fine_tune, folder, encoder, tokens, run.corpus, settings))

    inputs = [encoder.parent.name, tokens.name, settings.finetune, settings.encoder.pooling, settings.seed]
    return run.cache.stage("fine-tuning", 3, inputs, build) / "encoder"


def encode_texts(run: Run, encoder: Location, tokens: Location, *splits: str) -> Location:
    """A folder with each shard's vectors, for `read_vectors`."""
    pooling = run.settings.encoder.pooling

    def build(folder: Location) -> None:
        names = [shard.name for split in splits for shard in run.corpus.shards[split]]
        work = [Encoding(tokens / name, folder / name, pooling) for name in names]
        _encode_all(run, f"Encoding the {' and '.join(splits)} texts", encoder, work)

    return run.cache.stage("text-vectors", 1, [weights_key(encoder), tokens.name, pooling, splits], build)


def encode_words(run: Run, encoder: Location, vocabulary: Location, ids: Callable[[], pa.Array]) -> Location:
    """A file with a vector for each word of the vocabulary, whose token `ids` these are."""

    def build(folder: Location) -> None:
        table = pa.table({"ids": ids()})
        work = []
        for start in range(0, max(len(table), 1), _WORDS_PER_TASK):
            work.append(Encoding(folder / f"parts/{start}.parquet", folder / f"parts/{start}.safetensors", "inner"))
            work[-1].tokens.write_table(table[start : start + _WORDS_PER_TASK])
        _encode_all(run, "Encoding words", encoder, work)
        vectors = np.concatenate([read_arrays(item.vectors)["vectors"] for item in work])
        write_arrays(folder / "words", {"vectors": vectors})
        (folder / "parts").remove()

    inputs = [weights_key(encoder), vocabulary.parent.name, run.settings.encoder.max_tokens]
    return run.cache.stage("word-vectors", 1, inputs, build) / "words"


def read_vectors(files: Sequence[Location], rows: int, dtype: type = np.float32) -> np.ndarray:
    """The files' vectors, end to end, with no second copy in memory."""
    joined: np.ndarray | None = None
    filled = 0
    for file in files:
        vectors = read_arrays(file)["vectors"]
        joined = np.empty((rows, vectors.shape[1]), dtype) if joined is None else joined
        joined[filled : filled + len(vectors)] = vectors
        filled += len(vectors)
    return np.empty((0, 0), dtype) if joined is None else joined


def read_tokens(folder: Location, shards: Sequence[Shard]) -> TokenLists:
    chunks = [chunk for shard in shards for chunk in (folder / shard.name).read_table()["ids"].chunks]
    return TokenLists.of(pa.chunked_array(chunks, pa.large_list(pa.int32())))


def weights_key(encoder: Location) -> list[str]:
    """For a key. The stage's name is not enough: fine-tuned again on other hardware, it would hold other weights."""
    file = encoder / "model.safetensors"
    return [encoder.parent.name, _digest_once(file, file.info().mtime_ns)]


@lru_cache(maxsize=64)
def _digest_once(file: Location, written: int) -> str:
    """A sweep's worker asks several times for each trial."""
    return file_digest(file)


def _tokenise(folder: Location, encoder: Location, max_tokens: int, shard: Shard) -> tuple[int, int]:
    """Returns the numbers of unknown tokens and of all tokens."""
    tokenizer = Tokenizer(encoder, max_tokens)
    ids = tokenizer.ids(shard.texts())
    (folder / shard.name).write_table(pa.table({"ids": ids}))
    values = ids.flatten().to_numpy()
    return int((values == tokenizer.unknown_id).sum()), len(values) - 2 * len(ids)


def _fine_tune(
    folder: Location, source: Location, tokens: Location, corpus: Corpus, settings: Settings, report: Report
) -> None:
    from docsieve.encoder.finetune import FineTuning
    from docsieve.encoder.torch_model import Encoder
    from docsieve.training.loop import discard_checkpoint
    from docsieve.training.process_group import ProcessGroup

    encoder = Encoder(source, attention_dropout=settings.finetune.attention_dropout)
    train, validation = ((read_tokens(tokens, corpus.shards[s]), corpus.classes(s)) for s in ("train", "validation"))
    heads = FineTuning(encoder, settings, len(corpus.labels), train, validation).run(folder, report)
    if ProcessGroup.current().leads:
        encoder.save(folder / "encoder")
        heads.write(folder / "heads.safetensors")
        discard_checkpoint(folder)


def _encode_all(run: Run, title: str, encoder: Location, work: list[Encoding]) -> None:
    run.map_with(title, partial(_start_encoding, encoder), [item for item in work if not item.vectors.exists()])


def _start_encoding(folder: Location) -> Callable[[Encoding], None]:
    from docsieve.encoder.torch_model import Encoder

    encoder = Encoder(folder)

    def encode(item: Encoding) -> None:
        tokens = TokenLists.of(item.tokens.read_table()["ids"])
        write_arrays(item.vectors, {"vectors": encoder.encode(tokens, item.pooling)})

    return encode
