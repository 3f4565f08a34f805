"""Faults that counting finds: repeated texts, conflicting labels, rare classes, and what the encoder cannot read."""

import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np

from docsieve.features.tokens import Tokenizer, TokenLists
from docsieve.inspection.findings import Finding, Rows

_RARE_BELOW = 10
_NAMED = 12


def repeated_texts(rows: Rows) -> Iterator[Finding]:
    """Texts are equal whatever their case and spacing."""
    hashes, splits = rows.table["hash"].to_numpy(), rows.splits
    _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    copies: dict[int, list[int]] = {}
    for number in np.flatnonzero(sizes[groups] > 1).tolist():
        copies.setdefault(groups[number], []).append(number)
    across = [own for own in copies.values() if len(set(splits[own])) > 1]
    conflicts = [own for own in copies.values() if len({frozenset(rows.labels[number]) for number in own}) > 1]
    if across:
        message = "Texts that are in more than one split, and so make the scores look better than they are"
        noted = ((own[-1], f"also in {splits[own[0]]}") for own in across)
        yield Finding("duplicates_across_splits", len(across), message, rows.examples(noted))
    if conflicts:
        others = (next(n for n in own if set(rows.labels[n]) != set(rows.labels[own[0]])) for own in conflicts)
        noted = (
            (own[0], f"row {rows.table['row'][other]} has {', '.join(rows.labels[other])}")
            for own, other in zip(conflicts, others, strict=True)
        )
        yield Finding(
            "conflicting_labels", len(conflicts), "Texts that occur with different labels", rows.examples(noted)
        )
    if repeats := sum(len(own) - len(set(splits[own])) for own in copies.values()):
        yield Finding("duplicates", repeats, "Rows that repeat another of their split, and so count more than once")


def scarce_classes(rows: Rows) -> Iterator[Finding]:
    trained, held_out = Counter[str](), Counter[str]()
    for split, labels in zip(rows.splits, rows.labels, strict=True):
        (trained if split == "train" else held_out).update(labels)
    rare = [f"{label} ({count})" for label, count in reversed(trained.most_common()) if count < _RARE_BELOW]
    if rare:
        message = f"Classes with under {_RARE_BELOW} training texts, which will seldom be predicted: {_some(rare)}"
        yield Finding("rare_classes", len(rare), message)
    if unseen := sorted(held_out.keys() - trained.keys()):
        yield Finding(
            "unseen_labels", len(unseen), f"Labels that training lacks, which count as errors: {_some(unseen)}"
        )


def unread_texts(rows: Rows, tokenizer: Tokenizer, tokens: TokenLists, limit: int) -> Iterator[Finding]:
    """`tokens` are the sampled texts', cut some way past the encoder's `limit`."""
    sampled = rows.sampled
    if cut := int((tokens.lengths > limit).sum()):
        message = (
            f"Texts longer than the encoder's {limit} tokens ({cut / len(sampled):.0%}). The graph still sees "
            "all their words; --set encoder.max_tokens=N moves the limit"
        )
        yield Finding("truncation", cut, message)
    owners = np.repeat(np.arange(len(tokens)), tokens.lengths)
    unknown = np.bincount(owners, tokens.values == tokenizer.unknown_id, len(tokens))
    characters = np.array([len(text) for text in rows.texts(sampled).to_pylist()])
    # A script that is known only letter by letter gives no unknown token, and no meaning either.
    spelled = (tokens.lengths - 2 > 0.7 * characters) & (characters >= 10)
    suspects = sampled[(unknown > 0.2 * np.maximum(tokens.lengths - 2, 1)) | spelled]
    scripts = dict(zip(suspects.tolist(), map(_script, rows.texts(suspects).to_pylist()), strict=True))
    if foreign := {number: script for number, script in scripts.items() if script != "Latin"}:
        names = [f"{name} ({count:,})" for name, count in Counter(foreign.values()).most_common()]
        message = (
            f"Texts in a script whose words the encoder does not know: {_some(names)}. "
            "Try --encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
        )
        yield Finding("unknown_scripts", len(foreign), message, rows.examples(foreign.items()))


def _script(text: str) -> str:
    """By the first word of the characters' Unicode names."""
    kinds = Counter(
        unicodedata.name(character, "other").split()[0] if character.isalpha() else "emoji"
        for character in text[:200]
        if character.isalpha() or unicodedata.category(character) == "So"
    )
    name = kinds.most_common(1)[0][0] if kinds else "Latin"
    return "Chinese or Japanese" if name == "CJK" else name.capitalize()


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")
