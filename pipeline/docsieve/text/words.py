"""Texts to lists of words, in Arrow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.errors import DocsieveError
from docsieve.store.location import Location

Splitter = Callable[[pa.Array], pa.Array]
"""From texts to one list of strings per text. It must pickle."""

# Scripts that are written without spaces, emoji, and the marks that carry tone: each character counts as a word.
_ALONE = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}\p{Sc}!?%"
_LONGEST_WORD = 40  # Longer runs of letters are hashes, keys and encoded files.


def split_words(texts: pa.Array) -> pa.Array:
    """Lower-cased runs of letters and digits."""
    alone, letters = _ALONE, r"\pL\pN\pM"
    if pc.all(pc.string_is_ascii(texts)).as_py():  # Unicode's classes take 3 ms to compile, at every call.
        alone, letters = "$!?%", "a-z0-9"
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    texts = pc.replace_substring_regex(texts, f"[{alone}]", r" \0 ")
    pieces = pc.ascii_split_whitespace(pc.replace_substring_regex(texts, f"[^{letters} {alone}]+", " "))
    words, owners = flatten(pieces)
    lengths = pc.utf8_length(words).to_numpy()
    keep = (lengths > 0) & (lengths <= _LONGEST_WORD)
    return regroup(words.filter(keep), owners[keep], len(texts))


@dataclass(frozen=True)
class Words:
    """Many texts' words, end to end, so that whatever depends on the word alone is done once for each."""

    distinct: pa.Array
    codes: np.ndarray
    """Positions in `distinct`."""
    owners: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, lists: pa.Array) -> Words:
        words, owners = flatten(lists)
        coded = words.dictionary_encode()
        return cls(coded.dictionary, coded.indices.to_numpy(), owners, pc.list_value_length(lists).to_numpy())


def flatten(lists: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """All items, and for each the position of its list."""
    return lists.flatten(), np.repeat(np.arange(len(lists)), pc.list_value_length(lists).to_numpy())


def regroup(items: pa.Array, owners: np.ndarray, count: int) -> pa.Array:
    """The inverse of `flatten`, for ascending `owners`."""
    return pa.LargeListArray.from_arrays(np.searchsorted(owners, np.arange(count + 1)), items)


def stop_words(source: str | None) -> tuple[str, ...]:
    """The words in a file, or those of one language in NLTK's corpus."""
    if source is None:
        return ()
    file = Location.of(source)
    if file.info().is_file:
        try:
            return tuple(sorted(set(file.read_bytes().decode("utf-8-sig").lower().split())))
        except UnicodeDecodeError as error:
            raise DocsieveError(f"The stop words in {file} are not UTF-8. Save the file as UTF-8.") from error
    from nltk.corpus import stopwords

    try:
        return tuple(sorted(set(stopwords.words(source))))
    except (LookupError, OSError, ValueError) as error:
        raise DocsieveError(
            f'words.stop_words is "{source}", which is neither a file nor an installed language of NLTK\'s stop words. '
            "Run `python -m nltk.downloader stopwords`, name a file, or pass --set words.stop_words=null."
        ) from error
