"""Labels that override those in the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from docsieve.config.reading import ReadSettings
from docsieve.corpus.cleaning import without_markup
from docsieve.corpus.files import InputFile
from docsieve.corpus.label_map import LabelMap
from docsieve.corpus.labels import Labelling, label_key
from docsieve.corpus.shards import Note
from docsieve.corpus.side_files import read_cells
from docsieve.corpus.splits import hash_keys
from docsieve.errors import DocsieveError

_SAME_TEXT = 0.8  # The Jaccard similarity of two texts' character trigrams, after a small edit.
_SHORTEST_EXCERPT = 40
_NAMED = 10


@dataclass(frozen=True)
class Correction:
    source: str
    row: int
    id: str | None
    text: str | None
    cell: str

    def fits(self, text: str) -> bool:
        """Whether a row with this id is the one meant. Tomorrow's export may number its rows from 1 again."""
        if self.text is None:
            return True
        ours, theirs = (" ".join(own.casefold().split()).rstrip(". …") for own in (self.text, text))
        one, other = ({own[at : at + 3] for at in range(max(len(own) - 2, 1))} for own in (ours, theirs))
        is_excerpt = len(ours) >= _SHORTEST_EXCERPT and theirs.startswith(ours)
        return is_excerpt or len(one & other) >= _SAME_TEXT * len(one | other)


class Corrections:
    """A row takes the correction with its id, or else the one with its text. Of two, the later one counts."""

    def __init__(self, items: Sequence[Correction] = ()) -> None:
        self.items = items
        self.hashes = hash_keys(item.text or "" for item in items)
        self._by_text = {key: number for number, key in enumerate(self.hashes.tolist()) if items[number].text}
        self._by_id: dict[str, list[int]] = {}
        for number, item in enumerate(items):
            if item.id is not None:
                self._by_id.setdefault(item.id, []).insert(0, number)

    @classmethod
    def read(cls, files: Sequence[InputFile], data: ReadSettings) -> Corrections:
        """The columns have the data's names, or else those that `export` writes."""

        def choices(*keys: tuple[str, ...]) -> list[ReadSettings]:
            labels = dict.fromkeys([data.label_column, "label"])
            named = ({"text_columns": key, "label_column": label} for label in labels for key in dict.fromkeys(keys))
            return [ReadSettings(encoding=data.encoding, **own) for own in named]  # type: ignore[arg-type]

        items = []
        for file in files:
            ids = read_cells([file], choices((data.id_column or "id",), ("id",)))
            texts = read_cells([file], choices(data.text_columns, ("text",)))
            if ids is None and texts is None:
                raise DocsieveError(
                    f"The corrections in {file.source} need a label column, and an id or a text column, each named "
                    "as in the training data or else `label`, `id` and `text`."
                )
            ids, texts = ids or {}, texts or {}
            cleaned = without_markup(pa.array([text for text, _ in texts.values()], pa.large_string())).to_pylist()
            plain = dict(zip(texts, cleaned, strict=True))
            for place, (_, cell) in sorted((ids | texts).items()):
                if cell.strip():
                    items.append(
                        Correction(*place, ids[place][0].strip() if place in ids else None, plain.get(place), cell)
                    )
        return cls(items)

    def apply(self, rows: pa.Table) -> pa.Table:
        """Adds `correction`, a position in `items` or null, and keeps the cell that it replaces in `corrected_from`."""
        numbers: list[int | None] = [None] * len(rows)
        cells = rows["label"]
        if self.items:
            texts = without_markup(rows["text"].combine_chunks()).to_pylist()
            numbers = list(map(self._find, rows["id"].to_pylist(), texts, hash_keys(texts).tolist(), strict=True))
            pairs = zip(numbers, cells.to_pylist(), strict=True)
            cells = pa.array(
                [cell if number is None else self.items[number].cell for number, cell in pairs], pa.string()
            )
        rows = rows.rename_columns({"label": "corrected_from"}).append_column("label", cells)
        return rows.append_column("correction", pa.array(numbers, pa.int64()))

    def unmatched(self, matches: pa.Table) -> list[Correction]:
        """Those that match no row. `matches` has every corrected row's `correction` and the `hash` of its text."""
        texts: dict[int, set[float]] = {}
        for number, key in zip(matches["correction"].to_pylist(), matches["hash"].to_pylist(), strict=True):
            texts.setdefault(number, set()).add(key)
        for number, keys in texts.items():
            if len(keys) > 1 and (item := self.items[number]).text is None:
                raise DocsieveError(
                    f'The correction in {item.source}, row {item.row}, has the id "{item.id}", which {len(keys)} '
                    "different texts have. Add the text column to the corrections, to say which is meant."
                )
        ids, keys = {self.items[number].id for number in texts}, set(matches["hash"].to_pylist())
        last = {
            item.id if item.text is None else key: item
            for number, (item, key) in enumerate(zip(self.items, self.hashes.tolist(), strict=True))
            if number not in texts and (item.id not in ids if item.text is None else key not in keys)
        }
        return list(last.values())

    def _find(self, identifier: str | None, text: str, key: float) -> int | None:
        candidates = self._by_id.get(identifier.strip(), ()) if identifier else ()
        return next((number for number in candidates if self.items[number].fits(text)), self._by_text.get(key))


def correction_notes(
    corrected: pa.Table, unmatched: list[Correction], labelling: Labelling, renamed: LabelMap
) -> Iterator[Note]:
    """`corrected` has the rows that took a correction."""
    before, after = (
        [set(map(label_key, renamed(own))) for own in labelling.read(corrected[name].fill_null("").to_pylist())]
        for name in ("corrected_from", "label")
    )
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    message = f"The corrections changed {changed:,} labels; {len(corrected) - changed:,} were right already."
    yield Note("corrections", changed, message, warns=False)
    if added := [item for item in unmatched if item.text]:
        yield _unmatched_note("added_corrections", added, "were added as new rows")
    if unused := [item for item in unmatched if not item.text]:
        yield _unmatched_note("unused_corrections", unused, "have no text to add, so they are ignored")


def _unmatched_note(kind: str, items: list[Correction], outcome: str) -> Note:
    named = [f"row {item.row}" + f" (id {item.id})" * bool(item.id) for item in items[:_NAMED]]
    listed = ", ".join(named) + ", ..." * (len(items) > len(named))
    return Note(kind, len(items), f"{len(items):,} corrections matched no row and {outcome}: {listed}.")
