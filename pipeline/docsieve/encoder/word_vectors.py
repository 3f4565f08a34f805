"""Pretrained vectors for words, from a GloVe or word2vec text file or from an encoder's embedding table."""

import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tokenizers

from docsieve.encoder.tokens import Tokenizer, warn_of_unknown
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.store.location import Location

_ROWS_AT_ONCE = 4096
_LONGEST_LINE = 1 << 20
_SPREAD = 0.3  # The root mean square of whitened vectors, which is about that of GloVe's own.


@dataclass(frozen=True)
class WordVectors:
    words: pa.Array
    vectors: np.ndarray
    """[words, width] in fp16."""


def from_file(file: Location, words: pa.Array, extra: int = 0, *, whiten: bool = True) -> WordVectors:
    """Vectors for `words`, in their order, and then for the file's first `extra` other words made of letters.

    Case is ignored, and a lower-case entry wins. A word that the file lacks gets a random vector of its own.
    """
    wanted = [word.lower() for word in words.to_pylist()]
    rows: dict[str, int] = {}
    entries = _wanted_entries(file, set(wanted), extra, rows)
    parts = [_parse(file, lines) for lines in iter(lambda: list(islice(entries, _ROWS_AT_ONCE)), [])]
    known = np.array([word in rows for word in wanted], bool)
    if not parts or (wanted and not known.any()):
        raise DocsieveError(f"{file} has none of the training texts' words. Is it for another language?")
    if known.sum() < len(wanted) / 2:
        log.warning("%s has vectors for only %d of the %d words in the vocabulary.", file, known.sum(), len(wanted))
    others = sorted(rows.keys() - wanted)
    vectors = np.concatenate(parts)
    return _finish(words, others, vectors[[rows.get(word, 0) for word in wanted + others]], known, whiten)


def from_encoder(encoder: Location, words: pa.Array, extra: int = 0, *, whiten: bool = True) -> WordVectors:
    """Like `from_file`, from a folder that `features.pretrained` wrote. The extra words are its tokens.

    A word's vector is the sum of its tokens' input embeddings over the root of their number.
    """
    from docsieve.encoder.torch_model import Encoder

    table = Encoder(encoder).model.get_input_embeddings().weight.detach().cpu().numpy()
    tokenizer = tokenizers.Tokenizer.from_buffer((encoder / "tokenizer.json").read_bytes())
    tokenizer.no_padding()

    def ids(spellings: list[str]) -> list[list[int]]:
        spaced = [f" {word}" for word in spellings]  # A byte-level tokenizer has other tokens inside a word.
        return [found.ids for found in tokenizer.encode_batch_fast(spaced, add_special_tokens=False)]

    wanted = words.to_pylist()
    tokens = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
    candidates = dict.fromkeys(token.strip().lower() for token in tokens if token.strip().isalpha())
    for word in wanted:
        candidates.pop(word, None)
    others = list(candidates)[:extra]
    pieces = ids(wanted + others)
    vectors = np.zeros((len(pieces), table.shape[1]), np.float16)
    for vector, own in zip(vectors, pieces, strict=True):
        vector[:] = table[own].sum(axis=0) / max(len(own), 1) ** 0.5
    unknown_id = Tokenizer(encoder, 4).unknown_id
    known = np.array([bool(set(own) - {unknown_id}) for own in pieces[: len(wanted)]], bool)
    warn_of_unknown(1 - known.mean() if len(known) else 0, "the training split's words")
    return _finish(words, others, vectors, known, whiten)


def _wanted_entries(file: Location, wanted: set[str], extra: int, rows: dict[str, int]) -> Iterator[str]:
    """The numbers of each entry to keep. Fills `rows` with each kept word's place among them."""
    kept = 0
    cased: set[str] = set()
    for spelling, numbers in _entries(file):
        word = spelling.lower()
        if word in rows:
            if word != spelling or word not in cased:
                continue
            cased.remove(word)
        elif word in wanted or (extra and word.isalpha()):
            extra -= word not in wanted
            if word != spelling:
                cased.add(word)
        else:
            continue
        rows[word], kept = kept, kept + 1
        yield numbers


def _entries(file: Location) -> Iterator[tuple[str, str]]:
    """Each line's word and its numbers. The first line sets the width, or is word2vec's `count width` header."""
    width = 0
    try:
        with io.TextIOWrapper(file.filesystem.open_input_stream(file.path), "utf-8-sig", "replace") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(_LONGEST_LINE), ""), 1):
                if not line.strip():
                    continue
                word, _, numbers = line.replace("\t", " ").rstrip().partition(" ")
                count = numbers.count(" ") + bool(numbers)
                if not width and word.isdecimal() and numbers.isdecimal():
                    width = int(numbers)
                    continue
                width = width or count
                if not count or count < width:
                    raise _not_vectors(file, f"line {number} has too few numbers")
                if count == width:  # A longer line is a phrase, as a few in GloVe's 840B file are.
                    yield word, numbers
    except OSError as error:
        raise DocsieveError(f"Cannot read the word vectors in {file}: {error}") from error
    if not width:
        raise _not_vectors(file, "it is empty")


def _parse(file: Location, lines: list[str]) -> np.ndarray:
    try:
        numbers = pc.split_pattern(pa.array(lines, pa.large_string()), " ").flatten().cast(pa.float32()).to_numpy()
    except pa.ArrowInvalid as error:
        raise _not_vectors(file, "a word is followed by something other than numbers") from error
    if not (np.abs(numbers) < np.finfo(np.float16).max).all():
        raise _not_vectors(file, "it has numbers that are huge, infinite or NaN")
    return numbers.astype(np.float16).reshape(len(lines), -1)


def _not_vectors(file: Location, cause: str) -> DocsieveError:
    return DocsieveError(
        f"{file} is not a GloVe or word2vec text file: {cause}. Each line must be a word and then its numbers. "
        "Unpack a .zip, and convert a binary file to text."
    )


def _finish(words: pa.Array, others: list[str], vectors: np.ndarray, known: np.ndarray, whiten: bool) -> WordVectors:
    found = np.flatnonzero(known)
    if whiten and len(found) > 1:
        _whiten(vectors, vectors[found].astype(np.float32))
    spread = 0.7 * vectors[found].std(dtype=np.float32) if len(found) else _SPREAD
    for row in np.flatnonzero(~known):
        random = np.random.default_rng(zlib.crc32(words[row].as_py().encode()))
        vectors[row] = random.normal(0, spread, vectors.shape[1])
    return WordVectors(pa.concat_arrays([words, pa.array(others, words.type)]), vectors)


def _whiten(vectors: np.ndarray, sample: np.ndarray) -> None:
    """Centre the vectors, and go halfway to equal variance in all directions: a few have most, and say little."""
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))
    # Few words for the width leave directions with no variance, which must not be blown up for other words.
    scales = (variances + variances.mean() * sample.shape[1] / len(sample) + 1e-12) ** -0.25
    scales *= _SPREAD / np.sqrt((variances * scales**2).mean() + 1e-8)
    turn = (axes * scales @ axes.T).astype(np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        part = vectors[start : start + _ROWS_AT_ONCE]
        part[:] = (part - mean) @ turn
