"""From the cells of a label column, which the reader gives as strings, to each text's labels."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from docsieve.corpus.splits import label_key

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ITEM = re.compile(rf"{_QUOTED}|-?\d++(?:\.\d+)?|null|None|true|false")
# As JSON, Python and NumPy write a list, and so as it comes back from a CSV file.
_LIST = re.compile(rf"\s*\[(?:[\s,]*+(?:{_ITEM.pattern}))*+[\s,]*\]\s*")


@dataclass(frozen=True)
class Labelling:
    """How a corpus writes its labels."""

    several: bool = False
    separator: str | None = None

    @classmethod
    def of(cls, cells: Sequence[str], separator: str | None) -> Labelling:
        """From the training cells. The reader quotes the items of a real list.

        Bare numbers in brackets, which is how CSV has a list of them, are one label if they may be ranges: [0, 10].
        """
        distinct = set(cells)
        lists = [cell for cell in distinct if _LIST.fullmatch(cell)]
        numbers = len(lists) == len(distinct) and any(len(_ITEM.findall(cell)) != 2 for cell in lists)
        return cls(bool(separator) or numbers or any(map(_is_quoted, lists)), separator)

    def read(self, cells: Sequence[str]) -> list[list[str]]:
        """Each text's labels, without repeats."""
        known = {cell: self._labels(cell) for cell in set(cells)}
        if not self.several:  # A test file may have lists of one.
            known = {cell: own if len(own) == 1 and _is_quoted(cell) else [cell] for cell, own in known.items()}
        return [known[cell] for cell in cells]

    def _labels(self, cell: str) -> list[str]:
        if _LIST.fullmatch(cell):
            items = [_unquoted(item) for item in _ITEM.findall(cell) if item not in ("null", "None")]
        else:
            items = cell.split(self.separator) if self.separator else [cell]
        return list({label_key(item): item.strip() for item in items if item.strip()}.values())


def unsplit_labels(labels: Sequence[str]) -> list[str]:
    """A note, if some classes look like other classes joined by a separator."""
    keys = set(map(label_key, labels))
    for separator in ",;|":
        for label in labels:
            if separator in label and set(map(label_key, label.split(separator))) <= keys:
                return [f'"{label}" counts as one class. If it is several, pass --label-separator "{separator}".']
    return []


def look_alikes(labels: Sequence[str]) -> list[str]:
    """A note, if classes differ only as a slip in typing would. They stay apart, as "x²" and "x2" may be meant."""
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(label_key(unicodedata.normalize("NFKC", label)).rstrip(".,;:。 "), []).append(label)
    alike = [found for found in groups.values() if len(found) > 1]
    return [f"These count as different classes. If they are one, spell them alike: {alike[:5]}."] if alike else []


def _is_quoted(cell: str) -> bool:
    return cell.lstrip().startswith("[") and ('"' in cell or "'" in cell)


def _unquoted(item: str) -> str:
    if item[0] not in "\"'":
        return re.sub(r"\.0+$", "", item)  # As in a column of single numbers.
    try:
        with warnings.catch_warnings(action="ignore"):
            text = json.loads(item, strict=False) if item[0] == '"' else ast.literal_eval(item)
        return text.encode(errors="replace").decode()
    except ValueError, SyntaxError:  # A backslash that starts no escape.
        return item[1:-1]
