"""Stages that use the encoder: tokenise once, fine-tune, and encode texts and words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, Shard, sample_rows
from docsieve.encoder.bert import is_bert
from docsieve.encoder.onnx_encoder import measure_ranges
from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.runtimes import encode, load_encoder
from docsieve.encoder.tokens import Pooling, Tokenizer, TokenLists, warn_of_unknown
from docsieve.progress import Report
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.training.run import Run

_WORDS_PER_TASK = 4096
_RANGE_TEXTS = 64
_INT8_FROM_TEXTS = 1000  # With fewer, measuring the ranges would cost much of what int8 saves.


@dataclass(frozen=True)
class Encoding:
    """One file of token ids to encode, and where its vectors go."""

    tokens: Location
    vectors: Location
    pooling: Pooling


def source_encoder(run: Run) -> Location:
    """The pretrained encoder's folder, set to read the passages that the settings name."""
    return pretrained(run.cache, run.settings.encoder.name, run.settings.encoder.passages)


def tokenise(run: Run, encoder: Location, *splits: str) -> Location:
    """A folder with each shard's token ids."""
    max_tokens = run.settings.encoder.max_tokens

    def build(folder: Location) -> None:
        shards = [shard for split in splits for shard in run.corpus.shards[split]]
        counts = run.map("Tokenising", partial(_tokenise, folder, encoder, max_tokens), shards)
        (folder / "unknown.json").write_json(sum(unknown for unknown, _ in counts) / max(sum(n for _, n in counts), 1))

    folder = run.cache.stage("tokens", 1, [run.corpus.text_key(*splits), encoder.parent.name, max_tokens], build)
    warn_of_unknown((folder / "unknown.json").read_json(), f"the tokens in the {splits[0]} split")
    return folder


def fine_tune(run: Run, encoder: Location, tokens: Location) -> Location:
    """The fine-tuned encoder's folder."""
    settings = run.settings
    if settings.encoder.seed is not None:
        settings = settings.model_copy(update={"seed": settings.encoder.seed})

    def build(folder: Location) -> None:
        run.train("Fine-tuning", partial(_fine_tune, folder, encoder, tokens, run.corpus, settings))

    labelled = run.corpus.key("train", "validation")
    inputs = [encoder.parent.name, tokens.name, labelled, settings.finetune, settings.encoder.pooling, settings.seed]
    return run.cache.stage("fine-tuning", 5, inputs, build) / "encoder"


def encode_texts(run: Run, encoder: Location, tokens: Location, *splits: str) -> Location:
    """A folder with each shard's vectors, for `read_vectors`. Held-out texts get those that `--exact` would."""
    pooling = run.settings.encoder.pooling
    int8 = [split for split in splits if split not in ("validation", "test") and _is_worth_int8(run, split)]

    def build(folder: Location) -> None:
        for split in splits:
            work = [Encoding(tokens / shard.name, folder / shard.name, pooling) for shard in run.corpus.shards[split]]
            _encode_all(run, f"Encoding the {split} texts", encoder, work, int8=split in int8)

    inputs = [weights_key(encoder), tokens.name, pooling, splits, int8, int8 and run.corpus.text_key("train")]
    return run.cache.stage("text-vectors", 2, inputs, build)


def encode_words(run: Run, encoder: Location, vocabulary: Location, ids: Callable[[], pa.Array]) -> Location:
    """A file with a vector for each word of the vocabulary, whose token `ids` these are."""
    int8 = _is_worth_int8(run, "train")

    def build(folder: Location) -> None:
        table = pa.table({"ids": ids()})
        work = []
        for start in range(0, max(len(table), 1), _WORDS_PER_TASK):
            work.append(Encoding(folder / f"parts/{start}.parquet", folder / f"parts/{start}.safetensors", "inner"))
            work[-1].tokens.write_table(table[start : start + _WORDS_PER_TASK])
        _encode_all(run, "Encoding words", encoder, work, int8=int8)
        vectors = np.concatenate([read_arrays(item.vectors)["vectors"] for item in work])
        write_arrays(folder / "words", {"vectors": vectors})
        (folder / "parts").remove()

    inputs = [weights_key(encoder), vocabulary.parent.name, run.settings.encoder.max_tokens]
    return run.cache.stage("word-vectors", 2, [inputs, int8 and run.corpus.text_key("train")], build) / "words"


def int8_ranges(run: Run, encoder: Location) -> Location | None:
    """The file of the encoder's ranges on some training texts, or None for an encoder that cannot run in int8."""
    if not is_bert(encoder):
        return None
    corpus, max_tokens = run.corpus, run.settings.encoder.max_tokens

    def build(folder: Location) -> None:
        run.map("Measuring the encoder's ranges", partial(_ranges, corpus, encoder, max_tokens), [folder / "ranges"])

    return run.cache.stage("ranges", 1, [weights_key(encoder), corpus.text_key("train"), max_tokens], build) / "ranges"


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


def _is_worth_int8(run: Run, split: str) -> bool:
    """It is about four times as fast as fp32, and its rounding is only a little noise in what a model learns from."""
    settings = run.settings
    return (
        settings.finetune.precision == "auto" and settings.cascade.int8 and run.corpus.rows(split) >= _INT8_FROM_TEXTS
    )


def _ranges(corpus: Corpus, encoder: Location, max_tokens: int, out: Location) -> None:
    texts = corpus.texts("train", sample_rows(corpus.rows("train"), _RANGE_TEXTS))
    write_arrays(out, measure_ranges(encoder, TokenLists.of(Tokenizer(encoder, max_tokens).ids(texts))))


def _encode_all(run: Run, title: str, encoder: Location, work: list[Encoding], *, int8: bool) -> None:
    if left := [item for item in work if not item.vectors.exists()]:
        run.map_with(title, partial(_start_encoding, encoder, int8_ranges(run, encoder) if int8 else None), left)


def _start_encoding(folder: Location, ranges: Location | None) -> Callable[[Encoding], None]:
    runtime = load_encoder(folder, read_arrays(ranges) if ranges else None)

    def write(item: Encoding) -> None:
        tokens = TokenLists.of(item.tokens.read_table()["ids"])
        write_arrays(item.vectors, {"vectors": encode(runtime, tokens, item.pooling)})

    return write
