import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docsieve.config.reading import ReadSettings
from docsieve.corpus.kept import common_schema, conform
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import Part, read_part


def kept(path):
    (batch,) = read_part(Part(find_files([str(path)])[0]), ReadSettings(), keep_all=True)
    assert batch.kept["text"].to_pylist() == batch.documents["text"].to_pylist()
    pq.write_table(batch.kept, io.BytesIO())
    return batch.kept


def test_parquet_keeps_its_types_and_partitions_get_theirs(write):
    columns = {"text": ["a", " ", "c"], "price": [Decimal("1.50")] * 3, "tags": [[1], [], None], "at": [date.min] * 3}
    path = write("day=2024-05-01/hour=7/shop=007/a.parquet", b"")
    pq.write_table(table := pa.table(columns), path)
    found = kept(path)
    assert found.select(table.column_names) == table.take([0, 2])
    assert found.select(["day", "hour", "shop"]).to_pylist()[1] == {"day": date(2024, 5, 1), "hour": 7, "shop": "007"}


@pytest.mark.parametrize("bad", ["", "broken\n"])
def test_every_column_of_a_csv_is_strings_and_has_a_name_of_its_own(write, bad):
    found = kept(write("a.csv", f",text,x,x\n007,a,,1\n{bad}"))
    assert found.to_pylist() == [{"column_1": "007", "text": "a", "x": None, "x_4": "1"}]
    assert set(found.schema.types) == {pa.string()}


def test_json_values_keep_their_types_unless_those_are_mixed(write):
    lines = [
        '{"text": "a", "n": 1, "f": 1, "ok": true, "meta": {"k": [1]}, "mixed": 1, "big": 12345678901234567890123}',
        "not JSON",
        '{"text": "b", "n": null, "f": 2.5, "mixed": "x", "empty": {}, "half": "\\ud83d"}',
    ]
    first, second = kept(write("a.jsonl", "\n".join(lines))).to_pylist()
    assert [first[name] for name in ("n", "f", "ok", "meta")] == [1, 1.0, True, {"k": [1]}]
    assert (first["mixed"], first["big"]) == ("1", "12345678901234567890123")
    assert (second["f"], second["empty"], second["half"]) == (2.5, "{}", "?")


def test_a_sheet_keeps_its_numbers_and_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in (["text", "n", "price", "at"], ["a", 1, 2, date(2024, 5, 1)], ["b", 2, 2.5, datetime(2024, 5, 1, 9)]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    found = kept(tmp_path / "a.xlsx")
    assert found.schema.types == [pa.string(), pa.int64(), pa.float64(), pa.timestamp("us")]
    assert found["at"].to_pylist() == [datetime(2024, 5, 1), datetime(2024, 5, 1, 9)]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (pa.array([1], pa.int8()), pa.array([2**31], pa.uint32()), [1, 2**31]),
        (pa.array([2**60 + 1]), pa.array([0.5]), [2.0**60, 0.5]),
        (pa.array([-1]), pa.array([2**63], pa.uint64()), ["-1", str(2**63)]),
        (pa.array([b"\xff"]), pa.array(["a"]), ["??", "a"]),
        (pa.array([datetime(9999, 1, 1)], "timestamp[s]"), pa.array([1], "timestamp[ns]"), None),
        (pa.array([{"a": 1}]), pa.array([{"b": "x"}]), [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
        (pa.array([[1]]), pa.array([["x"]]), ["[1]", '["x"]']),
        (pa.array([[]]), pa.array([["x"]]), [[], ["x"]]),
        (pa.nulls(1), pa.array([True]), [None, True]),
    ],
)
def test_any_two_columns_have_a_common_type(one, other, expected):
    tables = [pa.table({"x": one}), pa.table({"x": other, "y": [1]})]
    schema = common_schema(table.schema for table in tables)
    joined = pa.concat_tables(conform(table, schema) for table in tables).to_pydict()
    assert joined == {"x": expected or [datetime(9999, 1, 1), datetime(1970, 1, 1)], "y": [None, 1]}
