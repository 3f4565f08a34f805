"""The reader's speed and peak memory, by format and on awkward files. Run: python benchmarks/reading.py

Each case is read in a new process. Times are CPU seconds, so that a busy machine changes them little.
"""

import gzip
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from docsieve.config.reading import ReadSettings
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import FileError, read_part, split_file

PART_BYTES = 16 << 20


def measure(path: str) -> None:
    settings, rows, rejected, note = ReadSettings(), 0, 0, ""
    started = time.process_time()
    files = find_files([path])
    listed = time.process_time()
    parts = [part for file in files for part in split_file(file, settings, PART_BYTES)]
    split = time.process_time()
    try:
        for part in parts:
            for batch in read_part(part, settings):
                rows, rejected = rows + len(batch.documents), rejected + len(batch.rejected)
    except FileError:
        note = "refused"
    # Unlike getrusage, this does not start from the parent's peak.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10
    print(
        f"{Path(path).name:24} {rows:9,} rows {rejected} rejected {len(parts):6} parts  list {listed - started:4.1f} s"
        f"  split {split - listed:4.1f} s  read {time.process_time() - split:5.2f} s  peak {peak:4} MB  {note}"
    )


def cases(folder: Path) -> Iterator[Path]:
    noise = random.Random(0)
    words = ["".join(noise.choices(ascii_lowercase, k=6)) for _ in range(20_000)]
    texts = [", ".join(noise.choices(words, k=30)) for _ in range(50_000)]  # 238 characters each.
    for count in (100_000, 1_000_000):
        table = pa.table({"id": list(map(str, range(count))), "text": texts * (count // len(texts))})
        pq.write_table(table, path := folder / f"{count}.parquet", row_group_size=count, use_dictionary=False)
        yield path
        pyarrow.csv.write_csv(table, path := folder / f"{count}.csv")
        yield path
        lines = [json.dumps({"id": row, "text": text}).encode() + b"\n" for row, text in enumerate(texts)]
        content = b"".join(lines) * (count // len(texts))
        (path := folder / f"{count}.jsonl").write_bytes(content)
        yield path
        (path := folder / f"{count}.jsonl.gz").write_bytes(gzip.compress(content, 1))
        yield path
    several_lines = pa.table({"text": [text.replace(", ", ",\n", 2) for text in texts] * 20, "id": table["id"]})
    pyarrow.csv.write_csv(several_lines, path := folder / "3-line-texts.csv")
    yield path
    for suffix, write in (("csv", pyarrow.csv.write_csv), ("parquet", pq.write_table)):
        (path := folder / f"5000-{suffix}-files").mkdir()
        for index in range(5000):
            write(table.slice(20 * index, 20), path / f"{index}.{suffix}")
        yield path
    (path := folder / "100000-empty-files").mkdir()
    for index in range(100_000):
        (path / f"{index}.csv").touch()
    yield path
    block = gzip.compress(b"a" * (1 << 20))
    (path := folder / "400-MiB-line.jsonl.gz").write_bytes(block * 400 + gzip.compress(b'\n{"text": "a"}'))
    yield path
    (path := folder / "10-GiB-bomb.jsonl.gz").write_bytes(block * 10_240)
    yield path
    (path := folder / "unclosed-quote.csv").write_text('id,text\n0,"open\n' + f"1,{'a ' * 119}\n" * 1_000_000)
    yield path


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for case in cases(Path(scratch)):
                subprocess.run([sys.executable, __file__, str(case)], check=True)
