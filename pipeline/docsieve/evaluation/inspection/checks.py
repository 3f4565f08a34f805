"""Faults that counting finds: repeated texts, conflicting labels, rare classes, and what the encoder cannot read."""

import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.evaluation.inspection.findings import Finding, Rows

_RARE_BELOW = 10
_NAMED = 12
_SCRIPT_CHARACTERS = 200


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
        message = f"Classes with under {_RARE_BELOW} training texts, for which more labels help most: {_some(rare)}"
        yield Finding("rare_classes", len(rare), message)
    if unseen := sorted(held_out.keys() - trained.keys()):
        yield Finding(
            "unseen_labels", len(unseen), f"Labels that training lacks, which count as errors: {_some(unseen)}"
        )


def truncated_texts(lengths: np.ndarray, limit: int) -> Iterator[Finding]:
    """`lengths` are the sampled texts' in tokens, counted to some way past the encoder's `limit`."""
    if cut := int((lengths > limit).sum()):
        message = (
            f"Texts longer than the encoder's {limit} tokens ({cut / len(lengths):.0%}). The graph and the n-grams "
            "still see all their words, and train reads more of them if a probe shows a gain"
        )
        yield Finding("truncation", cut, message)


def unknown_scripts(rows: Rows, tokenizer: Tokenizer, chosen: bool) -> Iterator[Finding]:
    """`chosen` says that the user named the encoder. Otherwise `train` picks one that suits most of the texts."""
    sampled = rows.sampled
    others = sampled[~np.asarray(pc.string_is_ascii(rows.texts(sampled)))]
    starts = pc.utf8_slice_codeunits(rows.texts(others), 0, _SCRIPT_CHARACTERS)
    ids, characters = TokenLists.of(tokenizer.ids(starts)), np.asarray(pc.utf8_length(starts))
    unknown = np.bincount(np.repeat(np.arange(len(ids)), ids.lengths), ids.values == tokenizer.unknown_id, len(ids))
    # A script that is known only letter by letter gives no unknown token, and no meaning either.
    spelled = (ids.lengths - 2 > 0.7 * characters) & (characters >= 10)
    suspect = (unknown > 0.2 * np.maximum(ids.lengths - 2, 1)) | spelled
    scripts = dict(zip(others[suspect].tolist(), map(_script, starts.filter(suspect).to_pylist()), strict=True))
    if foreign := {number: script for number, script in scripts.items() if script != "Latin"}:
        names = [f"{name} ({count:,})" for name, count in Counter(foreign.values()).most_common()]
        which = "this encoder" if chosen else "an English encoder"
        advice = "Without --encoder, train" if chosen else "Train"
        message = (
            f"Texts in a script whose words {which} does not know: {_some(names)}. {advice} takes a multilingual "
            "encoder when there are many, and `train --multilingual` does in any case"
        )
        yield Finding("unknown_scripts", len(foreign), message, rows.examples(foreign.items()))


def _script(text: str) -> str:
    """By the first word of the characters' Unicode names."""
    kinds = Counter(
        unicodedata.name(character, "other").split()[0] if character.isalpha() else "emoji"
        for character in text
        if character.isalpha() or unicodedata.category(character) == "So"
    )
    name = kinds.most_common(1)[0][0] if kinds else "Latin"
    return "Chinese or Japanese" if name == "CJK" else name.capitalize()


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")
