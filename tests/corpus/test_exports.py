"""Files as other tools write them."""

import io
import json
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docsieve.corpus.formats import excel, jsonl
from docsieve.corpus.labels import Labelling
from docsieve.corpus.records import FileError, MissingColumn
from reading import read, serialise


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def classes(rows):
    return Labelling.of(list(filter(None, rows["label"])), None).read([cell or "" for cell in rows["label"]])


def test_a_sheet_is_found_and_read_below_its_title_with_values_as_they_show(write):
    table = [["Report"], [], [None, "ID", "Text", "Label"], [None, 12, "a", 1.0], [], [None, "007", 2.5, True]]
    table += [[None, date(2024, 5, 1), "c", "#N/A"], [None, 4, None, "x"]]
    rows = read(write("a.xlsx", workbook(Notes=[["Read me first"]], Data=table)), labelled=True)
    assert (rows["id"], rows["text"]) == (["12", "007", "2024-05-01"], ["a", "2.5", "c"])
    assert (rows["label"], rows.reasons) == (["1", "true", None], {4: "the text is blank"})


def test_of_several_sheets_with_the_columns_one_must_be_named(write):
    path = write("a.xlsx", workbook(May=[["text"], ["a"]], June=[["text"], ["b"]]))
    with pytest.raises(FileError, match=r"May, June\. Name one with --sheet"):
        read(path)
    with pytest.raises(FileError, match=r"It has: Sheet, May, June\. Try --sheet"):
        read(path, sheet="July")
    assert read(path, sheet="june")["text"] == ["b"]
    assert read(path, sheet="May", header=False, text_columns=("1",))["text"] == ["text", "a"]


def test_what_must_be_loaded_whole_has_a_limit(write, monkeypatch):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(content)
    with pytest.raises(FileError, match="1,048,576 rows and 16,384 columns"):
        read(write("a.xlsx", content.getvalue()))
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 50_000)
    with pytest.raises(FileError, match="Save the sheet as CSV"):
        read(write("a.xlsx", workbook(Data=[["text"], *[["a" * 30_000 + end] for end in "xy"]])))
    monkeypatch.setattr(jsonl, "MAX_WHOLE_BYTES", 100)
    with pytest.raises(FileError, match="one object per line"):
        read(write("a.json", json.dumps([{"text": "a"}] * 20)))


def test_an_array_loses_only_its_bad_items_and_one_that_is_cut_short_fails(write):
    rows = read(write("a.json", '[{"text": "a"}, 5, "b", {"id": 1}]'))
    assert (rows["text"], list(rows.reasons)) == (["a", "b"], [2, 4])
    with pytest.raises(FileError, match="not valid JSON at line 3"):
        read(write("a.json", '[\n{"text": "a"},\n{"text": "sec'))


def test_fasttext_labels_are_no_part_of_the_text(write):
    path = write("a.txt", "__label__a __label__b one\n\ntwo __label__c\n__label__2 , three\nfour\n")
    rows = read(path, labelled=True, part_bytes=10)
    assert (rows["text"], rows["row"]) == (["one", "two", "three", "four"], [1, 3, 4, 5])
    assert classes(rows) == [["a", "b"], ["c"], ["2"], []]
    assert read(path)["text"] == rows["text"]


def test_a_partition_is_a_column_unless_the_file_has_its_own(write, tmp_path):
    write("day=1/label=a%2Fb/part-0.csv", "text\none\n")
    write("day=1/label=__HIVE_DEFAULT_PARTITION__/part-0.jsonl", '{"text": "two"}\n{"text": "three", "label": "own"}')
    write("day=2/label=c/0001.txt", "four")
    rows = read(tmp_path, labelled=True, keep=["day"])
    assert (rows["label"], rows["day"]) == ([None, "own", "a/b", "c"], ["1", "1", "1", "2"])
    assert read(tmp_path / "day=1/label=a%2Fb", labelled=True)["label"] == ["a/b"]


@pytest.mark.slow
def test_hugging_face_classes_come_as_their_names(tmp_path):
    from datasets import ClassLabel, Dataset, Features, List, Value

    names = ClassLabel(names=["neg", "pos"])
    features = Features({"text": Value("string"), "label": names, "tags": List(names)})
    data = Dataset.from_dict({"text": list("abc"), "label": [1, 0, -1], "tags": [[0, 1], [], None]}, features)
    data.save_to_disk(tmp_path / "saved")
    data.to_parquet(tmp_path / "a.parquet")
    for path in (tmp_path / "saved", tmp_path / "a.parquet"):
        assert read(path, labelled=True)["label"] == ["pos", "neg", None]
        assert read(path, labelled=True, label_column="tags")["label"] == ['["neg", "pos"]', "[]", None]


def test_decimals_lose_their_padding(tmp_path):
    values = pa.array(map(Decimal, ["5", "0", "1.50", "100", "12345678901234567890"]), pa.decimal128(38, 18))
    pq.write_table(pa.table({"id": values, "text": list("abcde"), "label": values}), tmp_path / "a.parquet")
    rows = read(tmp_path / "a.parquet", labelled=True)
    assert rows["id"] == rows["label"] == ["5", "0", "1.5", "100", "12345678901234567890"]


def test_several_label_columns_make_one_cell(write):
    rows = read(write("a.csv", "text,x,y\na,1,1\nb,0,1\nc,1,\n"), labelled=True, label_column=("x", "y"))
    assert classes(rows) == [["x", "y"], ["y"], ["x"]]


def test_prodigys_answer_comes_with_the_label_unless_it_is_the_label(write):
    path = write("a.jsonl", serialise([{"text": "a", "label": "x", "answer": "reject"}], "jsonl"))
    assert read(path, labelled=True)["answer"] == ["reject"]
    rows = read(path, labelled=True, label_column="answer")
    assert (rows["label"], rows["answer"]) == (["reject"], [None])


def test_label_studios_annotations_win_over_imported_labels_and_each_control_is_a_column(write):
    def result(control, choice):
        return {"from_name": control, "type": "choices", "value": {"choices": [choice]}}

    done = {
        "data": {"text": "a", "label": "old"},
        "annotations": [{"result": [result("mood", "sad"), result("q", "x")]}],
    }
    path = write("a.json", json.dumps([done, {"data": {"text": "b", "label": "old"}, "annotations": []}]))
    assert classes(read(path, labelled=True, label_column="mood")) == [["sad"], []]
    assert read(path, labelled=True, label_column="data.label")["label"] == ["old", "old"]
    assert read(path)["text"] == ["a", "b"]
    with pytest.raises(FileError, match=r"several questions: mood, q\. Name one with --label-column"):
        read(path, labelled=True)


def test_a_missing_column_names_the_nested_ones_and_its_flag(write):
    path = write("a.jsonl", '{"textContent": "a", "classificationAnnotations": [{"displayName": "x"}]}')
    with pytest.raises(MissingColumn, match=r"classificationAnnotations\.displayName") as raised:
        read(path, labelled=True, text_columns=("textContent",))
    assert raised.value.flag == "--label-column"
    columns = {"text_columns": ("textContent",), "label_column": "classificationAnnotations.displayName"}
    assert classes(read(path, labelled=True, **columns)) == [["x"]]


def test_a_label_that_is_merged_over_several_rows_is_the_label_of_each(write):
    book, content = openpyxl.Workbook(), io.BytesIO()
    table = [("text", "label"), (None, None), ("a", "x"), ("b", None), (None, None), ("c", None), ("d", None)]
    for number, (text, label) in enumerate(table, 3):
        book.active[f"B{number}"], book.active[f"C{number}"] = text, label
    book.active.merge_cells("C3:C4")
    book.active.merge_cells("C5:C8")
    book.save(content)
    rows = read(write("a.xlsx", content.getvalue()), labelled=True)
    assert (rows["text"], rows["label"]) == (list("abcd"), ["x", "x", "x", None])
