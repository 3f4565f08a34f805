"""`--top`, `--keep-all`, and `predictions/` as one table."""

from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from docsieve.errors import DocsieveError
from docsieve.nightly.columns import kept_names
from docsieve.nightly.publisher import Publisher
from docsieve.store.location import Location
from nightly.nights import documents, move, night, read, save

pytestmark = pytest.mark.usefixtures("classified")


def as_analysts_read_it(root, columns):
    """The rows, on which DuckDB, pandas and Arrow must agree."""
    folder = root / "out/predictions"
    rows = read(root).select(columns).to_pylist()
    in_duckdb = duckdb.read_parquet(f"{folder}/*.parquet").order("source, row").to_arrow_table()
    in_pandas = pd.read_parquet(folder, dtype_backend="pyarrow").sort_values(["source", "row"])
    assert (
        in_duckdb.select(columns).to_pylist()
        == pa.Table.from_pandas(in_pandas[columns], preserve_index=False).to_pylist()
        == rows
    )
    return rows


def test_every_column_keeps_its_type_and_partitions_follow_a_move(model, tmp_path):
    row = {
        "id": 7,
        "text": "a late parcel",
        "at": datetime(2027, 1, 4),
        "fee": Decimal("1.50"),
        "tags": ["a"],
        "row": 1.5,
    }
    save(tmp_path / "in/day=2027-01-04/a.parquet", [row])
    night(model, tmp_path, keep_all=True)
    move(tmp_path / "in/day=2027-01-04/a.parquet", tmp_path / "in/day=2027-01-05/a.parquet")
    assert night(model, tmp_path, keep_all=True).files_moved == 1
    expected = dict(zip([*kept_names(list(row)), "day"], [*row.values(), date(2027, 1, 5)], strict=True))
    assert list(expected) == ["input_id", "text", "at", "fee", "tags", "input_row", "day"]
    assert as_analysts_read_it(tmp_path, list(expected)) == [expected]


def test_columns_that_come_go_and_change_type_still_make_one_table(model, tmp_path):
    nights = [{"size": 1, "code": 7, "old": True}, {"Size": 1.5, "code": "x7", "new": [1]}, {}]
    for number, columns in enumerate(nights):
        save(tmp_path / f"in/{number}.parquet", [{"text": f"a late parcel {number}", **columns}])
        assert night(model, tmp_path, keep_all=True).files_done == 1
    assert as_analysts_read_it(tmp_path, ["size", "code", "old", "new"]) == [
        {"size": 1.0, "code": "7", "old": True, "new": None},
        {"size": 1.5, "code": "x7", "old": None, "new": [1]},
        {"size": None, "code": None, "old": None, "new": None},
    ]


@pytest.mark.parametrize(
    "values",
    [
        [pa.array([2**53 + 1]), pa.array([0.5])],
        [pa.array([0.5]), pa.array([2**53 + 1])],
        [pa.array([2**64 - 1], pa.uint64()), pa.array([-1])],
        [pa.array([datetime(9999, 1, 1)]), pa.array([1], pa.timestamp("ns"))],
        [pa.array([b"\xff"]), pa.array(["a"]), pa.array([[1]])],
    ],
)
def test_a_change_of_type_fails_no_night_and_merges_no_values(model, tmp_path, values):
    for number, value in enumerate(values):
        Location.of(tmp_path / f"in/{number}.parquet").write_table(pa.table({"text": [f"late {number}"], "x": value}))
        assert night(model, tmp_path, keep_all=True).exit_status == 0
    kept = read(tmp_path)["x"].to_pylist()
    assert len(set(kept)) == len(values)
    assert all(
        str(own) == str(value[0]) for own, value in zip(kept, values, strict=True) if pa.types.is_integer(value.type)
    )


def test_columns_may_change_within_one_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 2)
    extras = [{"n": 1}, {"n": 2}, {"n": "many"}, {"m": 4}]
    save(tmp_path / "in/a.jsonl", [row | extra for row, extra in zip(documents(4), extras, strict=True)])
    night(model, tmp_path, keep_all=True)
    assert read(tmp_path).select(["n", "m"]).to_pydict() == {"n": ["1", "2", "many", None], "m": [None, None, None, 4]}


def test_a_widening_that_was_cut_off_is_finished_by_the_next_run(model, tmp_path, monkeypatch):
    for number in range(3):
        save(tmp_path / f"in/{number}.jsonl", documents(1, number))
    night(model, tmp_path, keep_all=True)
    save(tmp_path / "in/wide.jsonl", [{"text": "a late parcel", "new": 1}])
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        moves = [Publisher._move]
        patch.setattr(Publisher, "_move", lambda *arguments: moves.pop()(*arguments))
        night(model, tmp_path, keep_all=True)
    (tmp_path / "in/wide.jsonl").unlink()
    assert night(model, tmp_path, keep_all=True).files_done == 0
    assert as_analysts_read_it(tmp_path, ["new"]) == [{"new": None}] * 3


def test_top_labels_can_be_added_to_a_folder_that_has_results(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(1, 1))
    night(model, tmp_path)
    save(tmp_path / "in/b.csv", documents(1, 2))
    with pytest.raises(DocsieveError, match="--top was not set, now 2"):
        night(model, tmp_path, answering={"top": 2})
    night(model, tmp_path, answering={"top": 2}, on_change="only-new")
    old, new = as_analysts_read_it(tmp_path, ["label", "confidence", "top_labels", "top_confidences"])
    assert (old["top_labels"], len(new["top_labels"])) == (None, 2)
    assert (new["top_labels"][0], new["top_confidences"][0]) == (new["label"], new["confidence"])


def test_no_two_kept_columns_get_the_same_name():
    assert kept_names(["Label", "input_label", "a", "A", ""]) == [
        "input_input_Label",
        "input_label",
        "a",
        "input_A",
        "input_",
    ]
