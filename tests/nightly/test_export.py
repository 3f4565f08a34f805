import csv
import io
import json
from datetime import date
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from docsieve.errors import DocsieveError
from docsieve.store.location import Location
from docsieve.workflows.export import export
from nightly.nights import documents, night, read, save

pytestmark = pytest.mark.usefixtures("classified")

CELLS = {
    "=1+1": "'=1+1",
    "+cmd|x": "'+cmd|x",
    "-2+3": "'-2+3",
    "@SUM(A1)": "'@SUM(A1)",
    " =1": "' =1",
    "\tx": "'\tx",
    "-1": "-1",
    "007": "007",
    'a,"b"\n=c': 'a,"b"\n=c',
    "数据 🙂": "数据 🙂",
}


def exported(root, name):
    root = Location.of(root)
    export(root / "out", root / name)
    text = (root / name).read_bytes().decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)) if name.endswith("csv") else map(json.loads, text.splitlines()))


@pytest.mark.slow
def test_rows_come_out_in_input_order_whichever_night_they_came(model, root):
    save(root / "in/b.csv", documents(12, 2))
    night(model, root)
    save(root / "in/a.csv", documents(12, 1))
    night(model, root)
    for name in ("all.csv", "all.jsonl"):
        rows = exported(root, name)
        assert [row["id"] for row in rows] == [row["id"] for row in documents(12, 1) + documents(12, 2)]
        assert [row["label"] for row in rows] == read(root)["label"].to_pylist()
        assert [float(row["confidence"]) for row in rows] == pytest.approx(read(root)["confidence"].to_pylist())


def test_no_csv_cell_is_a_formula_and_json_is_verbatim(model, tmp_path):
    save(tmp_path / "in/a.jsonl", [{"id": cell, "text": "a late goal", "=note": cell} for cell in CELLS])
    night(model, tmp_path, keep=["=note"])
    assert [(row["id"], row["'=note"]) for row in exported(tmp_path, "all.csv")] == [
        (safe, safe) for safe in CELLS.values()
    ]
    assert [row["=note"] for row in exported(tmp_path, "all.jsonl")] == list(CELLS)


def test_no_predictions_give_a_header(model, tmp_path):
    (tmp_path / "in").mkdir()
    night(model, tmp_path, allow_empty=True)
    assert exported(tmp_path, "all.csv") == []
    assert "confidence" in (tmp_path / "all.csv").read_text()


@pytest.mark.parametrize(
    ("out", "target", "says"),
    [
        ("out", "all.xlsx", r"ends in \.csv"),
        ("in", "all.csv", "holds no predictions"),
        ("out", "in/a.csv", "would damage"),
        ("out", "out/predictions/all.csv", "would damage"),
    ],
)
def test_a_mistaken_export_is_refused(model, tmp_path, out, target, says):
    save(tmp_path / "in/a.csv", documents(2))
    night(model, tmp_path)
    with pytest.raises(DocsieveError, match=says):
        export(Location.of(tmp_path / out), Location.of(tmp_path / target))


def test_kept_columns_of_any_type_come_out_in_every_format(model, tmp_path):
    kept = {"day": date(2027, 1, 4), "fee": Decimal("-1.50"), "to": {"a": ["=1"]}, "ratio": float("nan"), "raw": b"=1"}
    save(tmp_path / "in/a.parquet", [{"text": "a late parcel", **kept}])
    night(model, tmp_path, keep_all=True, answering={"top": 2})
    export(Location.of(tmp_path / "out"), Location.of(tmp_path / "all.parquet"))
    table = read(tmp_path).drop_columns(["abstained", "words", "ratio"])
    assert pq.read_table(tmp_path / "all.parquet").drop_columns("ratio") == table
    (line,), (row,) = exported(tmp_path, "all.jsonl"), exported(tmp_path, "all.csv")
    assert [line[name] for name in kept] == ["2027-01-04", "-1.50", {"a": ["=1"]}, None, "PTE="]
    assert [row[name] for name in kept] == ["2027-01-04", "-1.50", '{"a": ["=1"]}', "nan", "'=1"]
    assert json.loads(row["top_confidences"]) == line["top_confidences"]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_only_an_earlier_export_is_replaced(model, tmp_path, ending):
    save(tmp_path / "in/a.csv", documents(2))
    night(model, tmp_path)
    out, mine, target = (Location.of(tmp_path / name) for name in ("out", f"train.{ending}", f"all.{ending}"))
    save(mine, documents(2))
    before = mine.read_bytes()
    with pytest.raises(DocsieveError, match="not an earlier export"):
        export(out, mine)
    assert mine.read_bytes() == before
    assert export(out, target) == export(out, target) == 2
    (out / "_docsieve").remove()
    assert export(out, target) == 2


def test_an_export_that_someone_has_corrected_is_not_replaced(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(2))
    night(model, tmp_path)
    label = exported(tmp_path, "all.csv")[0]["label"]
    (tmp_path / "all.csv").write_bytes((tmp_path / "all.csv").read_bytes().replace(label.encode(), b"corrected"))
    with pytest.raises(DocsieveError, match="changed since it was exported"):
        exported(tmp_path, "all.csv")
