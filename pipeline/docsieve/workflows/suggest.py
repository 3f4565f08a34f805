"""`docsieve suggest`: the rows most worth labelling next, as a CSV file that `train` takes back.

Every row is classified, and only a shortlist of the least sure is kept, so memory does not grow with the input.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import logit

from docsieve.classifier.classifier import Classifier
from docsieve.classifier.manifest import Manifest
from docsieve.classifier.versions import find_manifest
from docsieve.config.loading import validated
from docsieve.config.reading import ReadSettings
from docsieve.config.run import RunOptions
from docsieve.corpus.columns import plain
from docsieve.corpus.files import InputFile
from docsieve.corpus.labelled_rows import check_readable, describe_left_out, group_parts, rejections
from docsieve.corpus.reader import Part, read_part
from docsieve.corpus.spreadsheet import write_csv
from docsieve.engine.choice import for_size, open_engine
from docsieve.errors import DocsieveError
from docsieve.evaluation.seen import SEEN_FILE, SeenTexts, fingerprints
from docsieve.evaluation.suggestions import margins, pick_varied
from docsieve.nightly.tasks import TASK_BYTES, text_bytes
from docsieve.progress import log, progress
from docsieve.store.location import Location

MOST_ROWS = 10_000
_CANDIDATES_FOR_A_ROW, _FEWEST_CANDIDATES = 5, 2000
_CELL_CHARACTERS = 16_000  # A spreadsheet's cell holds 32,767 UTF-16 units, and a character may take two.


@dataclass(frozen=True)
class Suggested:
    suggested: int
    rows: int
    """That could be read."""
    labelled: int
    """Of those, how many the model has learned from."""
    left_out: dict[str, int]
    """Rows that could not be read, by reason."""


@dataclass
class _Shortlist:
    """The distinct texts with the smallest margins so far."""

    most: int
    table: pa.Table | None = None
    rows: int = 0
    labelled: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, more: pa.Table | None) -> None:
        if more is None:
            return
        table = more if self.table is None else pa.concat_tables([self.table, more])
        # The other keys settle ties, whatever the order in which workers finish.
        order = pc.sort_indices(table, [(key, "ascending") for key in ("margin", "fingerprint", "id")]).to_numpy()
        first = np.unique(table["fingerprint"].to_numpy()[order], return_index=True)[1]
        self.table = table.take(order[np.sort(first)[: self.most]])


def suggest(
    model: Location,
    files: Sequence[InputFile],
    out: Location,
    count: int,
    given: Mapping[str, Any],
    options: RunOptions,
) -> Suggested:
    """`given` overrides the columns that the model remembers, for reading. The file always has the model's."""
    if not 1 <= count <= MOST_ROWS:
        raise DocsieveError(f"--count is {count:,}. Ask for 1 to {MOST_ROWS:,} rows; small rounds teach more.")
    _check_new_csv(out)
    manifest = find_manifest(model)
    if SEEN_FILE not in manifest.files:
        log.warning("%s has no record of its training texts, so some of them may be suggested. Train it again.", model)
    reading = validated(ReadSettings, {**manifest.reading.model_dump(include={"text_columns", "id_column"}), **given})

    shortlist = _Shortlist(max(_CANDIDATES_FOR_A_ROW * count, _FEWEST_CANDIDATES))
    groups, options = group_parts(files, reading, TASK_BYTES), for_size(options, sum(map(text_bytes, files)))
    with (
        open_engine(options, read_only=True, shared=[manifest.folder(model), files[0].location]) as engine,
        progress("Looking for unsure rows") as report,
    ):
        setup = partial(_start_shortlisting, model, manifest, reading, shortlist.most)
        for done, (_, found) in enumerate(engine.map_with(setup, groups), 1):
            shortlist.add(found.table)
            shortlist.rows += found.rows
            shortlist.labelled += found.labelled
            shortlist.left_out += found.left_out
            report(done, len(groups))
    check_readable(shortlist.rows, shortlist.left_out, "the input")
    if shortlist.left_out:
        log.warning("%s", describe_left_out(shortlist.left_out))
    if (candidates := shortlist.table) is None:
        raise DocsieveError(f"The model has learned from all {shortlist.rows:,} rows already. Name unlabelled texts.")

    leaders = np.column_stack([candidates[name].to_numpy() for name in ("first", "second")])
    picks = pick_varied(candidates["text"].combine_chunks(), candidates["margin"].to_numpy(), leaders, count)
    sheet = _sheet(candidates.take(picks), manifest)
    with out.writing() as stream:
        write_csv(stream, sheet.schema, [sheet])
        _check_new_csv(out)  # Again, as hours may have passed.
    return Suggested(len(sheet), shortlist.rows, shortlist.labelled, dict(shortlist.left_out))


def _check_new_csv(out: Location) -> None:
    if not out.name.lower().endswith(".csv"):
        raise DocsieveError(f"Cannot write suggestions to {out}. Name a file that ends in .csv.")
    if out.exists():
        raise DocsieveError(f"{out} exists, and may hold labels. Name a new file with --out, or delete that one.")


def _start_shortlisting(
    model: Location, manifest: Manifest, reading: ReadSettings, most: int
) -> Callable[[Sequence[Part]], _Shortlist]:
    classifier, folder = Classifier.load(model, expect_id=manifest.model_id), manifest.folder(model)
    manifest.verify(folder, manifest.files.keys() & {SEEN_FILE})
    seen = SeenTexts.read(folder)

    def shortlist(parts: Sequence[Part]) -> _Shortlist:
        found = _Shortlist(most)
        for batch in (batch for part in parts for batch in read_part(part, reading)):
            found.left_out.update(rejections(batch))
            if not len(rows := batch.documents):
                continue
            whole = rows["text"].combine_chunks()
            texts = pc.utf8_slice_codeunits(pc.utf8_ltrim_whitespace(whole), 0, _CELL_CHARACTERS)
            # A text that an earlier round cut short was learned in that form.
            new = ~(seen.contains(whole) | seen.contains(texts)) if seen else np.ones(len(rows), bool)
            found.rows += len(rows)
            found.labelled += int((~new).sum())
            if new.any():
                found.add(_candidates(classifier, rows.filter(new), texts.filter(new)))
        return found

    return shortlist


def _candidates(classifier: Classifier, rows: pa.Table, texts: pa.Array) -> pa.Table:
    decision, probabilities = classifier.manifest.decision, classifier.probabilities(texts)
    second, first = np.argsort(probabilities, axis=1)[:, -2:].T
    chosen = decision.choose(logit(probabilities))
    places = pc.binary_join_element_wise(rows["source"].cast(pa.string()), rows["row"].cast(pa.string()), ":")
    return pa.table(
        {
            "id": pc.coalesce(rows["id"].cast(pa.string()), places),
            "text": texts,
            "fingerprint": fingerprints(texts),
            "margin": margins(probabilities, decision),
            "first": first,
            "second": second,
            "guess": pa.ListArray.from_arrays(np.cumsum([0, *chosen.sum(axis=1)]), np.nonzero(chosen)[1]),
        }
    )


def _sheet(rows: pa.Table, manifest: Manifest) -> pa.Table:
    """Under the column names that the model was trained with. The whole text is in the first of its text columns."""
    reading, empty = manifest.reading, pa.nulls(len(rows), pa.string())
    labels = [reading.label_column] if isinstance(reading.label_column, str) else reading.label_column
    columns = {reading.id_column or "id": rows["id"]} | dict.fromkeys(reading.text_columns, empty)
    columns[reading.text_columns[0]] = rows["text"]
    guess = "guess"
    while guess in map(plain, [*columns, *labels]):
        guess = f"model {guess}"
    columns[guess] = pa.array([_as_label_cell(own, manifest) for own in rows["guess"].to_pylist()], pa.string())
    return pa.table(columns | dict.fromkeys(labels, empty))


def _as_label_cell(classes: Sequence[int], manifest: Manifest) -> str:
    """So that a right guess can be copied into the label column as it is."""
    names, separator = [manifest.labels[number] for number in classes], manifest.reading.label_separator
    if not manifest.decision.several:
        return names[0]
    return separator.join(names) if separator else json.dumps(names, ensure_ascii=False)
