"""The encoder's tokenizer, and batches of its output. Imports neither torch nor transformers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tokenizers

from docsieve.corpus.arrays import integers, to_numpy
from docsieve.encoder.usage import Usage
from docsieve.progress import log
from docsieve.store.location import Location

Pooling = Literal["mean", "cls", "inner"]
"""`inner` is the mean without the two special tokens, which is how a word is encoded."""

_CHARACTERS_PER_TOKEN = 32  # Far above any real text's, so that cutting a long text first loses no token.


class Tokenizer:
    def __init__(
        self, encoder: Location, max_tokens: int, *, passages: int | None = None, beyond_the_model: bool = False
    ) -> None:
        """Its prompt is the one in the encoder's `Usage`, and so by default are its `passages`."""
        self._tokenizer = tokenizers.Tokenizer.from_buffer((encoder / "tokenizer.json").read_bytes())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a document is text.
        usage = Usage.read(encoder)
        self._prompt, self._passages = usage.prompt, passages or usage.passages
        config = (encoder / "tokenizer_config.json").read_json()
        self.max_tokens = max_tokens if beyond_the_model else min(max_tokens, config["model_max_length"])
        self.unknown_id = self._tokenizer.token_to_id(config.get("unk_token") or "")

    def ids(self, texts: pa.Array) -> pa.Array:
        """The encoder's input for each text: the prompt and as much of the text as fits, between the special tokens."""
        passages, characters = self._passages, self.max_tokens * _CHARACTERS_PER_TOKEN
        spaced = pc.replace_substring_regex(pc.utf8_ltrim_whitespace(texts), r"(\s{8})\s+", r"\1")
        if passages == 1:  # Without a copy of all of a huge text.
            spaced = pc.utf8_slice_codeunits(spaced, 0, characters)
        prompted = [
            self._prompt + "".join(text[span] for span in _spans(len(text), characters, passages))
            for text in spaced.to_pylist()
        ]
        lists = []
        for encoding in self._tokenizer.encode_batch_fast(prompted):
            ids = encoding.ids
            if len(ids) > self.max_tokens:
                first, *inner, last = ids
                spans = _spans(len(inner), self.max_tokens - 2, passages)
                ids = [first, *chain.from_iterable(inner[span] for span in spans), last]
            lists.append(ids)
        return _id_lists(lists)

    def split(self, texts: pa.Array) -> pa.Array:
        """A `Splitter` whose words are the tokens of the whole text."""
        encodings = self._tokenizer.encode_batch(texts.to_pylist(), add_special_tokens=False)
        return pa.array([encoding.tokens for encoding in encodings], pa.large_list(pa.large_string()))

    def token_ids(self, tokens: pa.Array) -> pa.Array:
        """The encoder's input for each of `split`'s tokens alone."""
        first, *_, last = self._tokenizer.encode("a").ids
        return _id_lists([[first, self._tokenizer.token_to_id(token), last] for token in tokens.to_pylist()])


@dataclass(frozen=True)
class TokenLists:
    """Many texts' token ids, end to end."""

    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, lists: pa.Array | pa.ChunkedArray) -> TokenLists:
        lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
        lengths = to_numpy(lists.value_lengths()).astype(np.int64)
        return cls(to_numpy(lists.flatten()), np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: np.ndarray) -> TokenLists:
        return TokenLists(self.values, self.starts[rows], self.lengths[rows])

    def prefixes(self, size: int | None) -> TokenLists:
        """At most `size` tokens of each text: its first ones, and the closing one."""
        nothing = np.zeros(len(self), np.int64)
        return self.excerpts(size, nothing, nothing) if size else self

    def excerpts(self, size: int, opening: np.ndarray, skipped: np.ndarray) -> TokenLists:
        """At most `size` tokens of each text: `opening` many, then those after `skipped` more, then the closing one."""
        lengths = np.minimum(self.lengths, size)
        starts = np.cumsum(lengths) - lengths
        owners = np.repeat(np.arange(len(self)), lengths)
        positions = np.arange(len(owners)) - starts[owners]
        positions += np.where(positions >= opening[owners], skipped[owners], 0)
        positions[starts + lengths - 1] = self.lengths - 1
        return TokenLists(self.values[self.starts[owners] + positions], starts, lengths)

    def padded(self, rows: np.ndarray, pad_id: int) -> tuple[np.ndarray, np.ndarray]:
        """Ids and mask, both [rows, the longest row]."""
        positions = np.arange(self.lengths[rows].max())
        mask = positions < self.lengths[rows, None]
        ids = np.full(mask.shape, pad_id, np.int64)
        ids[mask] = self.values[(self.starts[rows, None] + positions)[mask]]
        return ids, mask

    def batches(self, rows: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
        """`rows` from longest to shortest, in batches of at most that many tokens, padding included."""
        rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
        while len(rows):
            size = max(1, tokens // self.lengths[rows[0]])
            yield rows[:size]
            rows = rows[size:]


def warn_of_unknown(share: float, what: str) -> None:
    if share > 0.2:
        log.warning(
            "The encoder does not know %.0f%% of %s. For other languages and scripts, try "
            "--encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2.",
            100 * share,
            what,
        )


def _spans(length: int, most: int, count: int) -> list[slice]:
    """`count` evenly spaced spans that together hold `most` of `length` items, from the first item to the last."""
    if length <= most or count == 1:
        return [slice(most)]
    skipped = [(length - most) * number // (count - 1) for number in range(count)]
    return [slice(most * n // count + gap, most * (n + 1) // count + gap) for n, gap in enumerate(skipped)]


def _id_lists(lists: Sequence[Sequence[int | None]]) -> pa.Array:
    ids = integers(np.fromiter(chain.from_iterable(lists), np.int64)).cast(pa.int32())
    return pa.LargeListArray.from_arrays(integers(np.cumsum([0, *map(len, lists)])), ids)
