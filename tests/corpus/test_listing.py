"""Links, versions, missing folders and odd keys. Globs and litter are in test_files.py."""

import os
import time

import boto3
import pytest

from busy_store import answering
from docsieve.corpus.listing import find_files, has_changed
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store import tree
from docsieve.store.location import Location
from reading import read

ROWS = b"text\nhello\n"


def relative(where, **options):
    return [file.relative for file in find_files([str(where)], **options)]


@pytest.mark.parametrize("pattern", ["", "**/*.csv", "*"])
def test_links_to_a_parent_are_not_followed_and_others_double_no_file(pattern, write, tmp_path, caplog):
    write("in/2025/a.csv", ROWS)
    write("beside.csv", ROWS)
    for link, target in {"latest": "2025", "2025/up": "..", "2025/out": "../..", "top": "..", "self": "self"}.items():
        (tmp_path / "in" / link).symlink_to(target)
    assert [file.source for file in find_files([f"{tmp_path}/in/{pattern}"])] == [f"{tmp_path}/in/2025/a.csv"]


def test_folders_that_all_link_to_each_other_are_each_listed_once(write, tmp_path):
    for day in range(12):
        write(f"{day:02}/a.csv", ROWS)
        for other in range(12):
            (tmp_path / f"{day:02}/to-{other}").symlink_to(f"../{other:02}")
    assert relative(tmp_path) == [f"{day:02}/a.csv" for day in range(12)]


def test_a_linked_folder_outside_the_input_is_read_under_the_links_name(write, tmp_path):
    write("elsewhere/a.txt", "hello")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/spam").symlink_to("../elsewhere")
    assert relative(tmp_path / "in") == ["spam/a.txt"]


@pytest.mark.parametrize("in_place", [True, False])
def test_a_replacement_of_the_same_size_and_time_has_another_version(in_place, write, tmp_path):
    path = write("a.csv", ROWS)
    (before,) = find_files([str(tmp_path)])
    assert not has_changed(before) and find_files([str(path)])[0].version == before.version
    time.sleep(0.02)  # The kernel's clock ticks every few milliseconds.
    write("a.csv" if in_place else "new", ROWS.upper()).replace(path)
    os.utime(path, ns=(before.mtime_ns, before.mtime_ns))
    (after,) = find_files([str(tmp_path)])
    assert (after.size, after.mtime_ns) == (before.size, before.mtime_ns) and after.version != before.version
    assert has_changed(before)
    path.unlink()
    assert has_changed(after)


@pytest.mark.slow
def test_an_object_that_is_replaced_at_once_is_told_apart_by_the_listing(bucket):
    key = {"Bucket": bucket.removeprefix("s3://"), "Key": "a.csv"}
    client = boto3.client("s3")
    time.sleep(-time.time() % 1)  # Both writes would fall in this second.
    client.put_object(Body=ROWS, **key)
    (listed,) = find_files([bucket])
    assert not has_changed(listed)
    client.put_object(Body=ROWS.upper(), **key)
    assert has_changed(listed)


@pytest.mark.parametrize("name", ["unmounted", "unmounted/*.csv", "unmounted/today.csv", "unmounted/**"])
def test_allow_empty_needs_the_folder_to_exist(name, tmp_path):
    with pytest.raises(DocsieveError, match=f"the folder {tmp_path}/unmounted does not exist"):
        relative(tmp_path / name, allow_empty=True)
    (tmp_path / "unmounted").mkdir()
    assert relative(tmp_path / name, allow_empty=True) == []
    for allow_empty in (False, None):
        with pytest.raises(DocsieveError, match="No input files") as raised:
            relative(tmp_path / name, allow_empty=allow_empty)
        assert ("--allow-empty" in str(raised.value)) == (allow_empty is False)


def test_allow_empty_needs_the_bucket_to_exist(bucket):
    assert relative(f"{bucket}/inbox", allow_empty=True) == []
    with pytest.raises(DocsieveError, match=f"the bucket {bucket}-typo does not exist"):
        relative(f"{bucket}-typo/inbox", allow_empty=True)


def test_a_key_with_two_slashes_fails_alone(bucket, monkeypatch):
    monkeypatch.setattr(tree, "_STORE_CLOCK_SECONDS", 0)
    for key, content in {"in/a.csv": ROWS, "in//b.csv": ROWS, "in/x//marker": b""}.items():
        boto3.client("s3").put_object(Bucket=bucket.removeprefix("s3://"), Key=key, Body=content)
    odd, usual = find_files([f"{bucket}/in"])
    assert (odd.source, usual.source) == (f"{bucket}/in//b.csv", f"{bucket}/in/a.csv") and not has_changed(odd)
    assert read(f"{bucket}/in/*")["text"] == ["hello"]
    for named in (f"{bucket}/in", odd.source):
        with pytest.raises(DocsieveError, match="A key with // in it cannot be opened"):
            read(named)


def test_a_busy_store_is_a_temporary_error():
    with answering(503) as bucket, pytest.raises(TemporaryError, match="Cannot list s3://bucket/inbox"):
        find_files([bucket / "inbox"], allow_empty=True)


def test_a_saved_datasets_notes_are_litter_only_beside_it(write, tmp_path):
    notes = ["dataset_dict.json", "train/state.json", "train/dataset_info.json", "train/cache-0a.arrow"]
    for name in (*(f"saved/{note}" for note in notes), "saved/train/data-0.arrow", "state.json"):
        write(name, "{}")
    assert relative(Location.of(tmp_path)) == ["saved/train/data-0.arrow", "state.json"]
