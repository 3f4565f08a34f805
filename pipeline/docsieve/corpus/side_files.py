"""Small files beside the data, whose columns are not known in advance: corrections, label maps and predictions."""

from collections.abc import Iterable, Sequence

from docsieve.config.reading import ReadSettings
from docsieve.corpus.files import InputFile
from docsieve.corpus.reader import Part, read_part
from docsieve.corpus.records import MissingColumn
from docsieve.corpus.spreadsheet import unguarded

type Cells = dict[tuple[str, int], tuple[str, str]]
"""By source and row number, a row's key and its label cell, which may be empty."""


def read_cells(files: Sequence[InputFile], choices: Iterable[ReadSettings]) -> Cells | None:
    """By the first of the `choices` whose columns the files have, with its text columns as the key. None if none fits.

    Rows whose key is blank are left out. The apostrophe that keeps a spreadsheet from seeing a formula is dropped.
    """
    for settings in choices:
        try:
            tables = [batch.documents for file in files for batch in read_part(Part(file), settings, labelled=True)]
        except MissingColumn:
            continue
        return {
            (row["source"], row["row"]): (unguarded(row["text"]), unguarded(row["label"] or ""))
            for table in tables
            for row in table.to_pylist()
        }
    return None
