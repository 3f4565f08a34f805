"""From the cells of a label column, which the reader gives as strings, to each text's labels."""

import ast
import csv
import json
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docsieve.corpus.nested_labels import as_flag, labels_in, marked_fields
from docsieve.corpus.records import BLANKS
from docsieve.errors import DocsieveError

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_NUMBER = re.compile(r"-?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?")
_ITEM = re.compile(rf"{_QUOTED}|{_NUMBER.pattern}|null|None|nan|NaN|[tT]rue|[fF]alse")
# As JSON, Python and NumPy write a list, and so as it comes back from a CSV file.
_LIST = re.compile(rf"\[(?:[\s,]*+(?:{_ITEM.pattern}))*+[\s,]*\]")
_NUMPY_SCALAR = re.compile(rf"\bnp\.(?:\w++\(({_ITEM.pattern})\)|(True|False)_)")  # As NumPy 2 prints one in a list.
_TUPLE_OR_SET = re.compile(r"""\((?:[^"',]*+,[^"']*)?\)|\{[^"']+\}|set\(\)""")  # Without strings. "(1)" is a name.
_NESTED = re.compile(r"""[\[{(]\s*["'\[{].*[\]})]|\{\}""", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0*)?")
_OUTER_BLANKS = "".join(sorted(set(BLANKS) - {"\u200c", "\u200d"}))  # A joiner may be part of a word's last letter.
_FORMULA_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!")
_MISSING = frozenset({"", "NaN", "<NA>", "NULL", r"\N", *_FORMULA_ERRORS})  # From pandas, databases and spreadsheets.


def tidy_label(label: str) -> str:
    """In Unicode's NFC, and without spaces or invisible characters around it."""
    return unicodedata.normalize("NFC", label).strip(_OUTER_BLANKS)


def label_key(label: str) -> str:
    """Equal for labels that differ only in case, spacing or Unicode form, or as `1.0` does from `1`."""
    label = " ".join(tidy_label(label).casefold().split())
    return whole_number(label) or label


def whole_number(label: str) -> str | None:
    """`1` for `1` and for `1.0`. None for `1.10` and for words."""
    return found[1] if (found := _WHOLE_NUMBER.fullmatch(label)) else None


@dataclass(frozen=True)
class Labelling:
    """How a label column is written. That is decided for the whole column, as `[0, 1]` alone may mean three things."""

    several: bool = False
    """A text may have any number of labels."""
    separator: str | None = None
    vector_length: int = 0
    """If not 0, a list of that many zeros and ones marks classes by position."""
    bare_lists: bool = False
    """Lists have no quotes, as in Spark's `[a, b]` and PostgreSQL's `{a,b}`."""
    columns: bool = False
    """The reader made each cell from several columns, as an object with a field for each."""

    @classmethod
    def of(cls, cells: Iterable[str], separator: str | None, columns: bool = False) -> Labelling:
        """The reader quotes the items of a real list.

        Bare numbers in brackets, which is how CSV has a list of them, are one label if they may be ranges: [0, 10].
        """
        distinct = set(map(_in_square_brackets, set(cells))) - _MISSING
        lists = {cell: _items(cell) for cell in distinct if _LIST.fullmatch(cell)}
        filled = [items for items in lists.values() if items]
        length, bare = _vector_length(filled), _are_bare_lists(distinct - {"[]", "{}"})
        numbers = 2 * len(lists) > len(distinct) and any(len(items) != 2 for items in lists.values())
        listed = not length and bool(filled) and (numbers or any(map(_is_quoted, lists)))
        trial = cls(True, separator, length, bare, columns)
        inferred = (distinct if length else distinct - lists.keys()) - {"[]"}
        counted = any(labels is not None and len(labels) != 1 for labels in map(trial.labels, inferred))
        return cls(bool(separator) or listed or counted, separator, length, bare, columns)

    def read(self, cells: Sequence[str]) -> list[list[str]]:
        """Each text's labels. A cell that gives none, for whatever reason, is an empty list."""
        known = {cell: self.labels(cell) or [] for cell in set(cells)}
        return [known[cell] for cell in cells]

    def labels(self, cell: str) -> list[str] | None:
        """Without repeats. Empty if the text is in no class, and None if nobody has labelled it."""
        text = _in_square_brackets(cell)
        if text in _MISSING:
            return None
        if self.bare_lists and text[0] + text[-1] in ("[]", "{}"):
            items = [item.strip().strip('"') for item in text[1:-1].split(",")]
        elif _LIST.fullmatch(text):
            items = _items(text)
            if items and len(items) == self.vector_length and None not in map(as_flag, items):
                items = [str(position) for position, item in enumerate(items) if as_flag(item)]
            elif not self.several and not _is_quoted(text):
                return [cell.strip()] if items else None
        elif (value := _nested(text)) is not None:
            if (
                found := marked_fields(value) if self.columns and isinstance(value, dict) else labels_in(value)
            ) is None:
                return None
            items = found
        elif self.separator:
            items = _split(text, self.separator)
        else:
            return [cell]
        labels = list({label_key(item): item.strip() for item in items if item.strip()}.values())
        return labels if labels or self.several else None


def _in_square_brackets(cell: str) -> str:
    """Trimmed. A tuple or a set of numbers, or a list of NumPy's scalars, is written as an ordinary list."""
    text = cell.strip(_OUTER_BLANKS)
    if text.startswith(("[", "(", "{")):
        text = _NUMPY_SCALAR.sub(lambda found: found[1] or found[2], text)
    if _TUPLE_OR_SET.fullmatch(text) and _LIST.fullmatch(listed := f"[{text.removeprefix('set')[1:-1]}]"):
        return listed
    return text


def _split(cell: str, separator: str) -> list[str]:
    """Google Sheets and Airtable quote a label that has the separator in it."""
    if len(separator) == 1 and '"' in cell:
        with suppress(csv.Error, ValueError):
            return next(csv.reader([cell], delimiter=separator, skipinitialspace=True, strict=True))
    return cell.split(separator)


def _items(cell: str) -> list[str]:
    return [_unquoted(item) for item in _ITEM.findall(cell) if item not in ("null", "None", "nan", "NaN")]


def _vector_length(lists: Collection[list[str]]) -> int:
    """Of lists that are all one-hot or multi-hot vectors, or else 0. Vectors of other numbers are refused."""
    lengths, items = set(map(len, lists)), {item for own in lists for item in own}
    if not lists or max(lengths) < 2:
        return 0
    repeating = 2 * sum(len(set(own)) < len(own) for own in lists) > len(lists)
    if set(map(label_key, items)) <= {"0", "1", "true", "false"}:
        if len(lengths) == 1:
            return lengths.pop()
        if repeating and max(lengths) > 2:
            raise DocsieveError(
                f"The labels are vectors of 0 and 1, of different lengths: {sorted(lengths)[:5]}. "
                "Give every row one position for each class, or write the classes' names."
            )
    elif len(lengths) == 1 and len(lists) > 1 and all(map(_NUMBER.fullmatch, items)):
        probabilities = all(math.isclose(sum(map(float, own)), 1, abs_tol=0.03) for own in lists)
        if probabilities or (repeating and max(lengths) > 2):
            raise DocsieveError(
                f"The labels are vectors of scores, such as [{', '.join(min(lists)[:8])}]. "
                "Write each row's class, or a vector of only 0 and 1."
            )
    return 0


def _are_bare_lists(cells: Collection[str]) -> bool:
    """`[bug]` is a label, unless all cells have brackets and they share items."""
    if not all(cell[0] + cell[-1] in ("[]", "{}") and not _LIST.fullmatch(cell) for cell in cells):
        return False
    bare = (cell for cell in cells if _nested(cell) is None and not re.search(r"""["']\s*:|=""", cell))
    items = Counter(item.strip() for cell in bare for item in set(cell[1:-1].split(",")))
    return any(count > 1 and any(map(str.isalpha, item)) and "inf" not in item.lower() for item, count in items.items())


def _nested(cell: str) -> Any:
    """The value of JSON or of a Python literal, which is how pandas writes an object to CSV. None for other text."""
    if not _NESTED.fullmatch(cell):
        return None
    for parse in (json.loads, _literal):
        try:
            value = parse(cell)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return None if isinstance(value, str) else value
    return None


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)


def _is_quoted(cell: str) -> bool:
    return '"' in cell or "'" in cell


def _unquoted(item: str) -> str:
    if item[0] not in "\"'":
        return whole_number(item) or item
    try:
        text = json.loads(item, strict=False) if item[0] == '"' else _literal(item)
    except ValueError, SyntaxError:  # A backslash that starts no escape.
        return item[1:-1]
    return text.encode(errors="replace").decode()
