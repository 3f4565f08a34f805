"""What must hold for any bytes at all. The property tests and the fuzz targets both check it."""

from contextlib import ExitStack
from unittest.mock import patch

from docsieve.config.reading import ReadSettings
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import FileError, Part, read_part, split_file

_ARROW_PATHS = ("delimited.parse_clean", "jsonl.parse_clean", "textfiles.parse_clean")


def batches(parts, settings, **options):
    """As plain values. None if the file fails."""
    try:
        found = [batch for part in parts() for batch in read_part(part, settings, **options)]
    except FileError:
        return None
    for batch in found:
        batch.documents.validate(full=True)
        assert batch.kept is None or not batch.kept.num_columns or len(batch.kept) == len(batch.documents)
    return [(batch.documents.to_pylist(), batch.rejected.to_pylist()) for batch in found]


def check_reading(path, block_bytes, settings=None, **options):
    """Arrow's path gives the careful path's batches, and parts give the whole file's rows. Returns their numbers."""
    (file,) = find_files([str(path)])
    settings = settings or ReadSettings()
    with patch("docsieve.corpus.batches.BATCH_ROWS", 3), patch("docsieve.corpus.lines.MIN_ARROW_BYTES", 0):
        with ExitStack() as stack:
            for name in _ARROW_PATHS:
                stack.enter_context(patch(f"docsieve.corpus.formats.{name}", lambda *_: None))
            careful = batches(lambda: [Part(file)], settings, **options)
        with patch("docsieve.corpus.lines.BLOCK_BYTES", block_bytes):
            assert batches(lambda: [Part(file)], settings, **options) == careful
        if careful is None:
            return None
        in_parts = batches(lambda: split_file(file, settings, block_bytes), settings, **options)
    rows = _in_order(careful)
    assert _in_order(in_parts) == rows
    numbers = [row["row"] for row in rows]
    assert len(set(numbers)) == len(numbers)
    return numbers


def _in_order(found):
    return sorted((row for pair in found for rows in pair for row in rows), key=lambda row: row["row"])
