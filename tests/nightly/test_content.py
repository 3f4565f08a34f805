"""Results follow an input's content, not its path."""

import gzip
import os
import shutil
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from docsieve.corpus.hashes import text_hashes
from docsieve.nightly import publisher, tasks
from docsieve.nightly.ledger import answers_with_hashes
from docsieve.nightly.output import Output
from docsieve.store.location import Location
from nightly.nights import documents, ids, move, night, read, retired, save

pytestmark = pytest.mark.usefixtures("classified")


@pytest.mark.slow
def test_a_moved_file_keeps_its_answers_once_and_is_not_classified(model, root, classified):
    save(root / "in/a.csv", documents(20, blank_every=10))
    night(model, root)
    before = read(root)
    classified.clear()
    move(root / "in/a.csv", root / "in/done/b.csv")
    summary = night(model, root)
    assert (summary.files_moved, summary.files_retired, summary.rows_retired, summary.rows_in) == (1, 1, 20, 0)
    assert not classified
    assert read(root).drop_columns("source") == before.drop_columns("source")
    assert read(root)["source"].unique().to_pylist() == [str(root / "in/done/b.csv")]
    assert read(root, "rejected")["source"].to_pylist() == [str(root / "in/done/b.csv")] * 2
    assert retired(root) == before.to_pylist()


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.parquet"])
def test_so_does_one_of_several_parts_and_batches(model, tmp_path, monkeypatch, classified, name):
    monkeypatch.setattr(tasks, "TASK_BYTES", 5000)
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 35)
    monkeypatch.setattr("docsieve.nightly.results._READ_ROWS", 24)
    save(tmp_path / "in" / name, documents(200, blank_every=25))
    night(model, tmp_path)
    before = read(tmp_path).drop_columns("source")
    move(tmp_path / "in" / name, tmp_path / "in/done" / name)
    assert night(model, tmp_path).files_moved == 1
    assert (len(classified), read(tmp_path).drop_columns("source")) == (192, before)


def test_files_that_swap_names_swap_answers(model, tmp_path, classified):
    save(tmp_path / "in/a.csv", documents(5, 1))
    save(tmp_path / "in/b.csv", documents(7, 2))
    night(model, tmp_path)
    before = read(tmp_path).drop_columns("source").to_pylist()
    for old, new in ("ac", "ba", "cb"):
        move(tmp_path / f"in/{old}.csv", tmp_path / f"in/{new}.csv")
    assert (night(model, tmp_path).files_moved, len(classified)) == (2, 12)
    assert read(tmp_path).drop_columns("source").to_pylist() == before[5:] + before[:5]


def test_a_folder_that_is_moved_and_leaves_a_link_behind_is_there_once(model, tmp_path, classified):
    save(tmp_path / "in/a.csv", documents(5))
    night(model, tmp_path)
    (tmp_path / "in").rename(tmp_path / "larger-disk")
    (tmp_path / "in").symlink_to(tmp_path / "larger-disk")
    assert (night(model, tmp_path).files_moved, len(read(tmp_path)), len(classified)) == (1, 5, 5)


def test_so_is_a_file_that_spark_replaces_with_a_folder_of_its_name(model, root):
    save(root / "in/tickets.parquet", documents(5))
    night(model, root)
    (root / "in/tickets.parquet").remove()
    save(root / "in/tickets.parquet/part-0.parquet", documents(6))
    assert (night(model, root).rows_retired, len(read(root))) == (5, 6)


def test_moving_a_bad_file_does_not_end_a_bad_night(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(4, blank_every=1))
    assert night(model, tmp_path).exit_status == 4
    move(tmp_path / "in/a.csv", tmp_path / "in/b.csv")
    assert (night(model, tmp_path).exit_status, len(read(tmp_path, "rejected"))) == (4, 4)


@pytest.mark.parametrize("spread", [[300], [100, 100, 100], [10] * 30])
def test_a_partition_that_is_rewritten_under_new_names_is_there_once(model, tmp_path, spread):
    rows = documents(300)
    save(tmp_path / "in/old-0.parquet", rows[::2])
    save(tmp_path / "in/old-1.parquet", rows[1::2])
    night(model, tmp_path)
    shutil.rmtree(tmp_path / "in")
    for number, count in enumerate(spread):
        save(tmp_path / f"in/new-{number}.parquet", rows[number * count : (number + 1) * count])
    assert night(model, tmp_path).files_retired == 2
    assert sorted(ids(tmp_path)) == sorted(row["id"] for row in rows)


@pytest.mark.parametrize(("returning", "files_retired"), [(350, 0), (650, 1)])
def test_most_of_the_texts_must_have_come_back(model, tmp_path, returning, files_retired):
    rows = documents(1000)
    save(tmp_path / "in/old.csv", rows)
    night(model, tmp_path)
    (tmp_path / "in/old.csv").unlink()
    save(tmp_path / "in/new.csv", rows[:returning])
    assert night(model, tmp_path).files_retired == files_retired


def test_texts_may_come_back_over_several_nights(model, tmp_path):
    rows = documents(10)
    save(tmp_path / "in/old.csv", rows)
    night(model, tmp_path)
    (tmp_path / "in/old.csv").unlink()
    for number, files_retired in enumerate([0, 1]):
        save(tmp_path / f"in/{number}.csv", rows[4 * number : 4 * number + 4])
        assert night(model, tmp_path).files_retired == files_retired


def test_a_clock_that_is_behind_does_not_make_a_new_file_look_old(model, tmp_path, monkeypatch):
    class Ahead(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=1)

    save(tmp_path / "in/old.csv", documents(5))
    with monkeypatch.context() as patch:
        patch.setattr("docsieve.nightly.history.datetime", Ahead)
        night(model, tmp_path)
    move(tmp_path / "in/old.csv", tmp_path / "in/new.csv")
    assert night(model, tmp_path).files_retired == 1


def test_a_copy_is_not_classified_and_its_original_is_retired_once_it_is_gone(model, tmp_path, classified):
    save(tmp_path / "in/a.csv", documents(200))
    night(model, tmp_path)
    shutil.copy(tmp_path / "in/a.csv", tmp_path / "in/b.csv")
    assert (night(model, tmp_path).predicted, len(read(tmp_path)), len(classified)) == (200, 400, 200)
    assert night(model, tmp_path, inputs=["in/b.csv"]).files_retired == 0
    (tmp_path / "in/a.csv").unlink()
    assert (night(model, tmp_path).files_retired, len(read(tmp_path))) == (1, 200)


def test_a_run_on_other_inputs_does_not_hide_that_texts_have_come_back(model, tmp_path):
    for name in ("a.csv", "done/a.csv"):
        save(tmp_path / "in" / name, documents(200))
        night(model, tmp_path)
    save(tmp_path / "other.csv", documents(3, 1))
    night(model, tmp_path, inputs=["other.csv"])
    (tmp_path / "in/a.csv").unlink()
    assert (night(model, tmp_path).rows_retired, len(read(tmp_path))) == (200, 203)


@pytest.mark.slow
def test_the_same_ids_prove_nothing_and_only_prune_retires_what_is_simply_gone(model, root):
    monday, tuesday = ([row | {"id": number} for number, row in enumerate(documents(5, seed))] for seed in (1, 2))
    save(root / "in/monday.csv", monday)
    save(root / "in/skipped.csv", documents(1, 3))
    night(model, root)
    (root / "in/monday.csv").remove()
    save(root / "in/tuesday.csv", tuesday)
    assert (night(model, root).files_retired, len(read(root))) == (0, 11)
    assert night(model, root, prune=True, exclude=["skipped.csv"]).rows_retired == 5
    assert (len(read(root)), len(retired(root))) == (6, 5)


@pytest.mark.slow
def test_the_results_of_a_delta_file_go_when_the_table_drops_it(model, tmp_path):
    from deltalake import DeltaTable, write_deltalake

    write_deltalake(tmp_path / "in", pa.Table.from_pylist(documents(10)))
    night(model, tmp_path)
    DeltaTable(tmp_path / "in").update(new_values={"text": "a late parcel"})
    assert (night(model, tmp_path).rows_retired, len(read(tmp_path))) == (10, 10)
    DeltaTable(tmp_path / "in").delete("id != '0-3'")
    assert (night(model, tmp_path).rows_retired, ids(tmp_path)) == (10, ["0-3"])


def test_an_overwritten_export_is_set_aside_within_the_bound(model, tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "RETIRED_RUNS", 2)
    for day in range(4):
        save(tmp_path / "in/export.csv", documents(2, day, blank_every=2))
        assert night(model, tmp_path, max_rejected=1).files_retired == (day > 0)
        night(model, tmp_path)
    assert [row["id"] for row in retired(tmp_path)] == ["1-1", "2-1"]
    assert [row["id"] for row in retired(tmp_path, "rejected")] == ["1-2", "2-2"]


@pytest.mark.parametrize("count", [5, 200])
def test_appending_sets_nothing_aside_and_dropping_one_row_does(model, tmp_path, monkeypatch, count):
    monkeypatch.setattr("docsieve.nightly.results._READ_ROWS", 24)
    for rows, files_retired in ((documents(count), 0), (documents(count + 9), 0), (documents(count + 20)[1:], 1)):
        save(tmp_path / "in/log.jsonl", rows)
        assert night(model, tmp_path).files_retired == files_retired


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("key", ["id", "ticket"])
def test_the_same_texts_under_other_keys_set_the_earlier_results_aside(model, tmp_path, key, count):
    for day, rows in (("monday", 3), ("tuesday", count)):
        save(tmp_path / "in/alerts.jsonl", [{"text": "a late parcel", key: f"{day}-{row}"} for row in range(rows)])
        night(model, tmp_path, keep_all=key != "id")
    assert [row[key] for row in retired(tmp_path)] == ["monday-0", "monday-1", "monday-2"]


def test_a_file_that_is_cut_to_nothing_fails_and_keeps_its_results(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(3))
    (tmp_path / "in/always-empty.csv").touch()
    night(model, tmp_path)
    (tmp_path / "in/a.csv").write_bytes(b"")
    for _ in range(2):
        summary = night(model, tmp_path)
        assert (summary.exit_status, summary.files_failed, len(read(tmp_path))) == (3, 1, 3)


@pytest.mark.parametrize("replacement", ["1,my invoice is wrong", "2,the parcel is late!"])
def test_a_replacement_of_the_same_size_and_time_is_noticed(model, tmp_path, replacement):
    file = tmp_path / "a.csv"
    for row in ("1,the parcel is late!", replacement):
        file.write_text(f"id,text\n{row}\n")
        os.utime(file, (1e9, 1e9))
        assert night(model, tmp_path, inputs=["a.csv"], keep=["text"]).files_done == 1
        assert "{id},{text}".format(**read(tmp_path).to_pylist()[0]) == row


def test_a_chmod_or_a_restore_changes_nothing_and_is_checked_once(model, tmp_path, classified, monkeypatch):
    save(tmp_path / "in/a.csv", documents(3))
    save(tmp_path / "in/b.parquet", documents(200, 1))
    night(model, tmp_path, keep_all=True)
    before = read(tmp_path)
    (tmp_path / "in/a.csv").chmod(0o600)
    save(tmp_path / "in/b.parquet", documents(200, 1))
    assert (night(model, tmp_path, keep_all=True).files_skipped, len(classified), read(tmp_path)) == (2, 203, before)
    monkeypatch.delattr("docsieve.nightly.job.read_part")
    assert night(model, tmp_path, keep_all=True).files_skipped == 2


@pytest.mark.parametrize("count", [10, 200])
def test_each_answer_can_be_paired_with_its_text(model, tmp_path, count):
    save(tmp_path / "in/a.csv", documents(count, blank_every=7))
    night(model, tmp_path, keep=["text"])
    answers = pa.concat_tables(answers_with_hashes(Output(Location.of(tmp_path / "out"))))
    assert answers["text_hash"].to_pylist() == text_hashes(read(tmp_path)["text"]).tolist()


def test_nothing_that_is_stored_holds_a_text(model, tmp_path):
    save(tmp_path / "in/a.jsonl", [{"text": f"my password is hunter{number}"} for number in range(200)])
    night(model, tmp_path)
    stored = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert not any(b"hunter" in file.read_bytes() for file in stored)
    assert "hunter" not in str(read(tmp_path).to_pylist())


def test_a_failed_file_is_not_classified_again_as_far_as_it_could_be_read(model, tmp_path, monkeypatch, classified):
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 50)
    save(tmp_path / "in/a.jsonl.gz", documents(300))
    whole = (tmp_path / "in/a.jsonl.gz").read_bytes()
    Location.of(tmp_path / "in/a.jsonl.gz").write_bytes(whole + gzip.compress(b"{}")[:-4])
    assert night(model, tmp_path).exit_status == 3
    (tmp_path / "in/a.jsonl.gz").write_bytes(whole)
    assert (night(model, tmp_path).predicted, len(classified)) == (300, 300)
