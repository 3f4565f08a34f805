"""Writing small input files, and reading them back whole."""

import bz2
import csv
import gzip
import io
import json
import lzma
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.config.reading import ReadSettings
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import read_part, split_file

COMPRESS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@dataclass
class Rows:
    documents: list[dict]
    rejected: list[dict]

    def __getitem__(self, column):
        return [document[column] for document in self.documents]

    @property
    def reasons(self):
        return {row["row"]: row["reason"] for row in self.rejected}


def read(*inputs, part_bytes=1 << 30, labelled=False, keep=(), **settings):
    settings, rows = ReadSettings(**settings), Rows([], [])
    for file in find_files([str(where) for where in inputs]):
        for part in split_file(file, settings, part_bytes):
            for batch in read_part(part, settings, labelled=labelled, keep=keep):
                batch.documents.validate(full=True)
                rows.documents += batch.documents.to_pylist()
                rows.rejected += batch.rejected.to_pylist()
    return rows


def serialise(rows, suffix):
    """A list of dictionaries, as the bytes of a file."""
    if suffix == "parquet":
        sink = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(rows), sink, row_group_size=3)
        return sink.getvalue()
    if suffix == "jsonl":
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter="," if suffix == "csv" else "\t")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
