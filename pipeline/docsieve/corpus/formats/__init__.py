"""The file formats. Each is one module here and one line in `FORMATS`, which `--format` and the reader both follow.

A module has `read(request)`, which yields the file's rows in order (see `records.Record`). If a file can be read from
the middle, it also has `cuts(request, part_bytes)`, which yields the offset and first row of each part but the first.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    module: str
    """Imported when a file first needs it."""
    suffixes: tuple[str, ...] = ()
    """Those that settle the format, whatever `--format` says."""


FORMATS = {
    "parquet": Format("docsieve.corpus.formats.parquet", ("parquet", "parq", "pq")),
    "arrow": Format("docsieve.corpus.formats.arrow", ("arrow", "arrows", "feather")),
    "csv": Format("docsieve.corpus.formats.delimited", ("csv",)),
    "tsv": Format("docsieve.corpus.formats.delimited", ("tsv", "tab")),
    "jsonl": Format("docsieve.corpus.formats.jsonl", ("jsonl", "ndjson", "json")),
    "excel": Format("docsieve.corpus.formats.excel", ("xlsx", "xlsm", "xls", "ods")),
    "fasttext": Format("docsieve.corpus.formats.textfiles"),
    "lines": Format("docsieve.corpus.formats.textfiles"),
    "documents": Format("docsieve.corpus.formats.textfiles"),
}
UNNAMED = FORMATS["lines"]
"""Reads a file whose format neither its name nor `--format` gives, or says why it cannot."""
