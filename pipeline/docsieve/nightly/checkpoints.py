"""The results of one batch of a large file, kept until the whole file is published.

A checkpoint is named by its batch's content, so any run may write it and any run may use it. It is not synced to the
disk, which would take longer than classifying the batch. It starts with a checksum instead, and a damaged one is made
again.
"""

import uuid
import zlib

import numpy as np
import pyarrow as pa

from docsieve.nightly.fingerprints import BatchContent
from docsieve.nightly.results import BatchResults, Tally
from docsieve.store.location import Location

_CHECKSUM_BYTES = 4
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def write_checkpoint(file: Location, results: BatchResults) -> None:
    notes = {
        "tally": results.tally.to_json(),
        "hashes": results.content.hashes.tobytes(),
        "fields": results.content.fields,
    }
    sink = pa.BufferOutputStream()
    for table in (results.predictions, results.rejected.replace_schema_metadata(notes)):
        with pa.ipc.new_stream(sink, table.schema, options=_COMPRESSED) as writer:
            writer.write_table(table)
    body = sink.getvalue()
    # A worker that has outlived its run must not cut short what the next run is reading. A store's write never does.
    partial = file.parent / f".{uuid.uuid4().hex}.partial" if file.is_local else file
    partial.write_in_place(zlib.crc32(body).to_bytes(_CHECKSUM_BYTES) + body)
    if partial != file:
        partial.move_to(file)


def read_checkpoint(file: Location) -> BatchResults | None:
    """None when it is missing or damaged."""
    try:
        with file.open() as stream:
            checksum, body = stream.read(_CHECKSUM_BYTES), stream.read_buffer()
    except FileNotFoundError:
        return None
    if not body or zlib.crc32(body).to_bytes(_CHECKSUM_BYTES) != checksum:
        return None
    source = pa.BufferReader(body)
    predictions, rejected = (pa.ipc.open_stream(source).read_all() for _ in range(2))
    notes = rejected.schema.metadata
    content = BatchContent(np.frombuffer(notes[b"hashes"], np.uint64), notes[b"fields"])
    return BatchResults(predictions, rejected.replace_schema_metadata(), Tally.from_json(notes[b"tally"]), content)
