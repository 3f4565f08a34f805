"""Output folders as each format's release wrote them from tests/stored/output-1/incoming. Never write them again."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from docsieve.nightly import inputs
from nightly.nights import move, night, read, save

STORED = Path(__file__).parents[1] / "stored"
MODEL = STORED / "format-1/pasig"


@pytest.fixture(params=["output-1", "output-2"])
def root(request, tmp_path, monkeypatch):
    """The inputs are given the time and the path that they had then."""
    shutil.copytree(STORED / request.param / "out", tmp_path / "out")
    for file in shutil.copytree(STORED / "output-1/incoming", tmp_path / "in").iterdir():
        os.utime(file, (1_790_000_000, 1_790_000_000))

    def find_inputs(*arguments, find=inputs.find_inputs, **named):
        found = find(*arguments, **named)
        return replace(found, files=[replace(file, source=f"/tmp/incoming/{file.relative}") for file in found.files])

    monkeypatch.setattr(inputs, "find_inputs", find_inputs)
    return tmp_path


def test_the_next_night_skips_the_old_files_and_leaves_their_results(root, classified):
    before = {file: file.read_bytes() for file in root.glob("out/*/*.parquet")}
    save(root / "in/new.jsonl", [{"id": "new", "text": "a late parcel", "day": "thu"}])
    summary = night(MODEL, root, keep=["day"])
    assert (summary.files_skipped, summary.judged.rows, classified) == (2, 1, ["a late parcel"])
    assert {file: file.read_bytes() for file in before} == before
    assert len(read(root)) == 143


def test_an_old_file_that_has_been_moved_is_there_once(root, classified):
    before = read(root).drop_columns("source")
    move(root / "in/large.jsonl", root / "in/done/large.jsonl")
    assert night(MODEL, root, keep=["day"]).files_moved == 1
    assert (read(root).drop_columns("source"), classified) == (before, [])


def test_an_old_file_that_is_rewritten_later_is_there_once(root, classified):
    night(MODEL, root, keep=["day"])
    lines = (root / "in/large.jsonl").read_text().splitlines(keepends=True)
    (root / "in/large.jsonl").unlink()
    (root / "in/sorted.jsonl").write_text("".join(sorted(lines)))
    assert (night(MODEL, root, keep=["day"]).rows_retired, len(read(root))) == (140, 142)
