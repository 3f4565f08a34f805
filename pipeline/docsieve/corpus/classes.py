"""Which labels are one class, and whether the classes are real or an artefact of the file's format."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from docsieve.corpus.labels import label_key, tidy_label, whole_number
from docsieve.errors import DocsieveError

MAX_CLASSES = 2_000
_PIECE_OF_JSON = re.compile(
    r"""^[\[{]\s*["'\[{]|["'][\]}]+$|["']\s*:\s*["'\[{]"""
    r"""|^(array|Row|tensor|WrappedArray|ArraySeq|frozenset|Decimal|np\.\w+)\(|^b'.*'$"""  # As programs print values.
)
_PIECE_OF_VECTOR = re.compile(
    r"\[[-\d.]+|[-\d.]+\]|\((\s*[-\d.]+\s*,){2,}.*|([01](\.0)?[\s,;|]+){2,}[01](\.0)?"
    r"|\(\d+,\s*\[.*\]\)"  # Spark's sparse vectors.
)
# For each separator, how many classes must be other classes joined by it. Names often have the later ones in them.
_SEPARATORS = {",": 1, ";": 1, "|": 1, "#": 1, "\t": 1, "\n": 1, "+": 2, "/": 2, " ": 3}
_OTHER_COLUMN = "Name the column of classes with --label-column."


def class_spellings(counts: Mapping[str, int]) -> list[list[str]]:
    """Each class's spellings, the most frequent first, in the order of the classes."""
    classes: dict[str, Counter[str]] = {}
    for label in sorted(counts):
        classes.setdefault(label_key(label), Counter())[label] = counts[label]
    return [[label for label, _ in classes[key].most_common()] for key in sorted(classes)]


def class_names(spellings: Sequence[Sequence[str]]) -> list[str]:
    """Each one's commonest spelling. Whole numbers lose the `.0` that a column of floats gave them."""
    names = [tidy_label(own[0]) for own in spellings]
    numbers = [number for name in names if (number := whole_number(name))]
    return numbers if len(numbers) == len(names) else names


def check_learnable(sizes: Mapping[str, int], column: str) -> None:
    """Refuse training labels from which no classifier can be learned. `sizes` counts each class's rows."""
    if not sizes:
        raise DocsieveError(f"No training row has both a text and a value in {column}. {_OTHER_COLUMN}")
    if len(sizes) == 1:
        raise DocsieveError(
            f"Every training row has {quoted(sizes)} in {column}, and a classifier needs two classes. {_OTHER_COLUMN}"
        )
    single, rows = sum(size == 1 for size in sizes.values()), sum(sizes.values())
    if single == rows or (len(sizes) >= 10 and single > 0.8 * rows):
        raise DocsieveError(
            f"There is a different value in {column} on (nearly) every row: {quoted(sizes)}. {_OTHER_COLUMN}"
        )
    if len(sizes) > MAX_CLASSES:
        raise DocsieveError(
            f"There are {len(sizes):,} classes in {column}; the limit is {MAX_CLASSES:,}. {_OTHER_COLUMN}"
        )


def check_no_artefacts(names: Collection[str], column: str, beside: Collection[str] = ()) -> None:
    """Refuse classes that are pieces of JSON, vectors, or combinations of each other and of those `beside` them."""
    if pieces := [name for name in names if _PIECE_OF_JSON.search(name)]:
        raise DocsieveError(
            f"Some labels in {column} are pieces of a list or an object, and not classes: {quoted(pieces)}. "
            'Write each cell as a name, or as whole JSON such as ["a", "b"].'
        )
    if 2 * len(vectors := [name for name in names if _PIECE_OF_VECTOR.fullmatch(name)]) > len(names):
        raise DocsieveError(
            f"The labels in {column} are vectors or pieces of them, and not classes: {quoted(vectors)}. "
            "Write each cell as a name, or as a whole vector such as [0, 1, 0]."
        )
    for separator, fewest in _SEPARATORS.items():
        joined = [name for name in _combinations([*names, *beside], separator) if name not in beside]
        if len(joined) >= fewest:
            shown = f'"{separator}"' if separator.isprintable() else f"${separator!r}"
            raise DocsieveError(
                f"Some labels in {column} are other labels joined together: {quoted(joined)}. If a text may have "
                f"several, pass --label-separator {shown}. If each is one class, rename it without that character."
            )


def check_shared(given: Collection[str], known: Collection[str], whose: str, other: str) -> None:
    """Refuse labels of another naming, every one of which would count as a mistake."""
    if given and set(map(label_key, given)).isdisjoint(map(label_key, known)):
        raise DocsieveError(
            f"The labels of {whose}, such as {quoted(sorted(given))}, have nothing in common with those of {other}, "
            f"such as {quoted(known)}. Give both the same names."
        )


def look_alikes(names: Iterable[str]) -> list[list[str]]:
    """Classes that differ only as a slip in typing would. They stay apart, as "x²" and "x2" may be meant."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(label_key(unicodedata.normalize("NFKC", name)).rstrip(".,;:。 "), []).append(name)
    return [found for found in groups.values() if len(found) > 1]


def like_empty_cells(names: Collection[str]) -> list[str]:
    """Classes that may be a program's word for no value. They stay classes, as "NA" may be North America."""
    marks = {"NA", "N/A", "nan", "null", "None"} | ({"-1"} if "2" in names and "-2" not in names else set())
    return [name for name in names if name in marks]


def quoted(labels: Iterable[str], most: int = 3) -> str:
    return ", ".join(f'"{label[:40]}"' for label, _ in zip(labels, range(most), strict=False))


def _combinations(names: Collection[str], separator: str) -> list[str]:
    """The names whose parts all stand elsewhere: alone, or in another position, which a hierarchy's never do."""
    parts = {name: [label_key(part) for part in name.split(separator)] for name in names}
    free = {own[0] for own in parts.values() if len(own) == 1}
    if _SEPARATORS[separator] == 1:
        moved = {own[0] for own in parts.values()} & {part for own in parts.values() for part in own[1:]}
        if 2 * sum(not moved.isdisjoint(own) for own in parts.values()) > len(names):
            free |= {part for own in parts.values() for part in own}
    return [name for name, own in parts.items() if len(set(own)) > 1 and free.issuperset(own) and all(own)]
