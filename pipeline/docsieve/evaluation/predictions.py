"""Another system's predictions, read from a file and paired with the labelled rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from docsieve.config.reading import ReadSettings
from docsieve.corpus.corpus_labels import labelling_of
from docsieve.corpus.listing import find_files
from docsieve.corpus.side_files import read_cells
from docsieve.corpus.splits import hash_keys
from docsieve.errors import DocsieveError
from docsieve.evaluation.metrics import label_lists
from docsieve.evaluation.truth import TextKeys, Truth
from docsieve.progress import log
from docsieve.store.location import Location

# Before the label column, which may hold the truth.
_COLUMNS = ("prediction", "predictions", "predicted", "predicted_label", "pred", "pred_label", "y_pred")


def loose_text_keys(texts: pa.Array) -> np.ndarray:
    """Whatever the case and spacing, which a trip through another program may change."""
    return hash_keys(texts.to_pylist())


@dataclass(frozen=True)
class Predictions:
    place: Location
    labels: list[list[str]]
    ids: Sequence[str | None] | None = None
    keys: Sequence[float] | None = None
    """Of each row's text, where that is known."""
    text_keys: TextKeys = loose_text_keys
    """What made the `keys`."""
    in_order: bool = True
    """False for an output folder of `classify`, where the rows' order means nothing."""

    @classmethod
    def of_output(cls, place: Location, tables: Iterable[pa.Table], text_keys: TextKeys) -> Predictions:
        """From the `id`, `label` and `text_hash` of an output folder. An older one has no hashes."""
        labels, ids, keys = [], [], []
        for table in tables:
            labels += label_lists(table["label"])
            ids += table["id"].to_pylist()
            keys += table["text_hash"].to_pylist()
        return cls(place, labels, ids, keys if any(keys) else None, text_keys, in_order=False)

    @classmethod
    def read(cls, place: Location, settings: ReadSettings, several: bool) -> Predictions:
        files = find_files([place])
        keys: dict[str, list[tuple[str, ...]]] = {
            "text": [settings.text_columns, ("text",)],
            "id": [(settings.id_column or "id",), ("id",)],
        }
        for column in dict.fromkeys([*_COLUMNS, "label", settings.label_column]):
            # The reader wants a text. The id serves as one or, in a file without ids, the label does.
            for kind, names in (keys | {"label": [(column,)] if isinstance(column, str) else []}).items():
                choices = (
                    ReadSettings(text_columns=own, label_column=column, encoding=settings.encoding)
                    for own in dict.fromkeys(names)
                )
                if not (rows := read_cells(files, choices)):
                    continue
                log.info('The other predictions are the column "%s" of %s', column, place)
                found, cells = zip(*rows.values(), strict=True)
                labels = labelling_of(cells, settings, several).read(cells)
                return cls(
                    place,
                    labels,
                    found if kind == "id" else None,
                    hash_keys(found).tolist() if kind == "text" else None,
                )
        raise DocsieveError(
            f"--against takes a model, or a file with the columns id and prediction (or label). {place} is neither."
        )

    def paired(self, truth: Truth) -> list[list[str] | None]:
        """For each labelled row: by text, else by distinct ids, else in order. None for a text that it lacks."""
        if self.keys is not None:
            return self._by_text(self.keys, truth)
        ids = truth.rows["id"].to_pylist()
        both_have_ids = self.ids is not None and None not in self.ids and None not in ids
        if self.ids and both_have_ids and len(set(self.ids)) == len(self.ids):
            return self._by_id(self.ids, ids)
        if not self.in_order or len(ids) != len(self.labels) or (both_have_ids and list(self.ids or ()) != ids):
            fix = "the same rows in the same order" if self.in_order else "classify the labelled file again"
            raise DocsieveError(
                f"Cannot pair the {len(self.labels):,} predictions in {self.place} with the {len(ids):,} labelled "
                f"rows. Give both the text column or an id column with distinct values, or {fix}."
            )
        return list(self.labels)

    def _by_text(self, keys: Sequence[float], truth: Truth) -> list[list[str] | None]:
        known = dict(zip(keys, self.labels, strict=True))
        found = [known.get(key) for key in truth.rows["key"].to_pylist()]
        if 2 * (missing := found.count(None)) > len(found):
            raise DocsieveError(
                f"Cannot pair the rows: {self.place} has no prediction for the text of {missing:,} of the "
                f"{len(found):,} labelled rows. Both sides must answer for the same texts."
            )
        return found

    def _by_id(self, ids: Sequence[str | None], wanted: list[str]) -> list[list[str] | None]:
        known = dict(zip(ids, self.labels, strict=True))
        if missing := [key for key in wanted if key not in known]:
            raise DocsieveError(
                f"{self.place} has no prediction for {len(missing):,} of the {len(wanted):,} labelled rows, such as "
                f'the one with the id "{missing[0]}". Both sides must answer for the same rows.'
            )
        return [known[key] for key in wanted]
