import json
import shutil
import struct
import sys
import zlib
from datetime import date

import pyarrow as pa
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake

from docsieve.corpus.listing import content_digest, find_files, find_inputs, has_changed
from docsieve.errors import DocsieveError
from docsieve.store.location import Location
from reading import read, serialise


def tickets(*ids, queue="a/b c%"):
    rows = [{"id": id, "text": f"text {id}", "queue": queue, "day": date(2026, 1, 1)} for id in ids]
    return pa.Table.from_pylist(rows)


@pytest.fixture
def table(tmp_path):
    """Of the rows 1 to 4, 1 is deleted and 2 is edited."""
    folder = tmp_path / "in" / "my table"
    write_deltalake(folder, pa.concat_tables([tickets(1, 2, 3), tickets(4, queue="x")]), partition_by="queue")
    DeltaTable(folder).delete("id = 1")
    DeltaTable(folder).update(new_values={"text": "edited"}, predicate="id = 2")
    return folder


def delete_by_vector(folder, *rows):
    """What Spark's DELETE writes for a table of one file. delta-rs reads deletion vectors, and writes none."""
    log = sorted((folder / "_delta_log").glob("*.json"))
    (add,) = [action["add"] for action in map(json.loads, log[-1].read_text().splitlines()) if "add" in action]
    bitmap = struct.pack(f"<IQI IIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    file = folder / "deletion_vector_0.bin"
    file.write_bytes(struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    actions = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector | {"cardinality": len(rows)}}},
    ]
    (folder / f"_delta_log/{len(log):020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.mark.parametrize("named", ["my table", "", "**/*.parquet", "*/queue=*", "my table/queue=*/*"])
def test_only_current_rows_are_read_however_the_table_is_named(table, named, caplog):
    rows = read(table.parent / named, keep=["queue"])
    assert sorted(zip(rows["id"], rows["text"], rows["queue"], strict=True)) == [
        ("2", "edited", "a/b c%"),
        ("3", "text 3", "a/b c%"),
        ("4", "text 4", "x"),
    ]
    assert caplog.text == ""


def test_a_partition_or_a_shells_list_of_files_is_read_through_the_log_too(table, write):
    (partition,) = table.glob("queue=a*")
    assert sorted(read(partition)["id"]) == sorted(read(*partition.iterdir())["id"]) == ["2", "3"]


def test_an_append_changes_no_earlier_file_and_a_rewrite_supersedes_them(table, write):
    plain = write("in/plain.parquet", serialise([{"text": "hello"}], "parquet"))
    before = find_files([str(table.parent)])
    write_deltalake(table, tickets(5), mode="append")
    appended = find_files([str(table.parent)])
    assert set(before) < set(appended) and len(appended) == len(before) + 1 == 4
    assert not any(map(has_changed, before))
    DeltaTable(table).delete()
    emptied = find_inputs([str(table.parent)])
    assert [file.source for file in appended if not emptied.is_superseded(file.source)] == [str(plain)]


@pytest.mark.parametrize("part_bytes", [1, 1 << 30])
def test_rows_in_a_deletion_vector_are_left_out_and_the_others_keep_their_numbers(part_bytes, tmp_path):
    folder = tmp_path / "my table"
    options = {"configuration": {"delta.enableDeletionVectors": "true"}}
    write_deltalake(folder, tickets(*range(30)), writer_properties=WriterProperties(max_row_group_size=7), **options)
    (before,) = find_files([str(folder)])
    deleted = (0, 6, 7, 8, 9, 10, 11, 12, 13, 20)
    delete_by_vector(folder, *deleted)
    (after,) = find_files([str(folder)])
    assert after.version != before.version and content_digest(after) != content_digest(before)
    rows = read(folder, part_bytes=part_bytes)
    assert list(zip(rows["id"], rows["row"], strict=True)) == [(str(n), n + 1) for n in range(30) if n not in deleted]
    assert rows.rejected == []


def test_columns_and_partitions_that_only_the_log_names_are_read(tmp_path):
    mapping = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path, tickets(1), partition_by=["queue", "day"], configuration=mapping)
    rows = read(tmp_path, keep=["queue", "day"])
    assert (rows["text"], rows["queue"], list(map(str, rows["day"]))) == (["text 1"], ["a/b c%"], ["2026-01-01"])


def test_a_column_that_was_added_later_is_empty_in_older_rows(tmp_path):
    write_deltalake(tmp_path, tickets(1).drop_columns("queue"))
    write_deltalake(tmp_path, tickets(2, queue="x"), mode="append", schema_mode="merge")
    rows = read(tmp_path, keep=["queue"])
    assert dict(zip(rows["id"], rows["queue"], strict=True)) == {"1": None, "2": "x"}


def test_a_table_on_s3_is_read(table, bucket, monkeypatch):
    monkeypatch.setattr("docsieve.store.tree._STORE_CLOCK_SECONDS", 0)
    Location.of(table.parent).copy_to(Location.of(bucket) / "in")
    assert sorted(read(f"{bucket}/in")["text"]) == ["edited", "text 3", "text 4"]
    assert read(f"{bucket}/in/my table/queue=x")["id"] == ["4"]


def test_a_missing_data_file_or_a_damaged_log_is_an_error(table):
    shutil.rmtree(table / "queue=x")
    with pytest.raises(DocsieveError, match=r"Cannot read .*queue=x"):
        read(table)
    max((table / "_delta_log").glob("*.json")).write_text('{"add": ')
    with pytest.raises(DocsieveError, match="Cannot read the log of the Delta table"):
        read(table)


def test_without_the_extra_a_delta_table_is_refused_by_name(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(DocsieveError, match=r"my table is a Delta table.*extra `delta`"):
        find_files([str(table.parent)])


@pytest.mark.parametrize("named", ["", "table", "table/data", "table/data/a.parquet", "*/*/*.parquet"])
@pytest.mark.parametrize(
    ("kind", "mark"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")]
)
def test_iceberg_and_hudi_tables_are_refused_by_name_unless_excluded(kind, mark, named, write, tmp_path):
    write(f"table/{mark}", "{}")
    write("table/data/a.parquet", "")
    with pytest.raises(DocsieveError, match=f"{tmp_path}/table is an Apache {kind} table"):
        find_files([str(tmp_path / named)])
    assert find_files([str(tmp_path)], exclude=["table"], allow_empty=True) == []
