"""Telling whether an English encoder can read some texts."""

import re
from collections.abc import Container, Sequence

_WORD = re.compile(r"[^\W\d_]+")
_CHARACTERS = 1000
# Frequent in English, and words of hardly any other language.
_FUNCTION_WORDS = frozenset(
    "the and of with that this from have has had are were been not it you your they their which what how for".split()  # noqa: SIM905
)


def foreign_share(texts: Sequence[str], english_words: Container[str]) -> float:
    """The share of the texts with words that are in another language.

    Such a text has most of its letters in words that are not English, and next to no English function words. Jargon
    meets only the first condition, and a list of keywords only the second.
    """
    foreign = []
    for text in texts:
        if words := _WORD.findall(text[:_CHARACTERS].lower()):
            known = sum(len(word) for word in words if word.isascii() and word in english_words)
            function_words = sum(word in _FUNCTION_WORDS for word in words)
            letters = len("".join(words).encode())  # In bytes, as a Chinese character says as much as a few letters.
            foreign.append(known < 0.5 * letters and function_words < 0.04 * len(words))
    return sum(foreign) / max(len(foreign), 1)
