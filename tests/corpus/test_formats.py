"""The table of formats, and one labelled table in every format and spelling."""

import argparse
import csv
import io
import json
import sys
import zipfile
from types import SimpleNamespace

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from docsieve.commands.options import add_reading_flags, reading_flags
from docsieve.config.reading import ReadSettings
from docsieve.corpus.formats import FORMATS, Format
from docsieve.corpus.labels import Labelling
from docsieve.errors import DocsieveError
from reading import COMPRESS, read, serialise
from reading_properties import check_reading


def flags(*arguments):
    parser = argparse.ArgumentParser()
    add_reading_flags(parser, labelled=True)
    return ReadSettings(**reading_flags(parser.parse_args(arguments)))


def test_a_format_is_one_module_and_one_line_in_the_table(write, monkeypatch):
    def read_pairs(request):
        for line in request.file.location.read_bytes().decode().splitlines():
            yield dict(zip(("text", "label"), line.split(" => "), strict=True))

    with pytest.raises(DocsieveError, match='no format "toy"'):
        read(write("b.dat", "hello => greeting"), format="toy")
    monkeypatch.setitem(sys.modules, "toy_format", SimpleNamespace(read=read_pairs))
    monkeypatch.setitem(FORMATS, "toy", Format("toy_format", ("toy",)))
    rows = read(write("day=3/a.toy", "hello => greeting\n  => nothing"), labelled=True, keep=["day"])
    assert (rows["text"], rows["label"], rows["day"]) == (["hello"], ["greeting"], ["3"])
    assert rows.reasons == {2: "the text is blank"}
    assert read(write("b.dat", "hello => greeting"), **flags("--format", "toy").model_dump())["text"] == ["hello"]


def test_the_flags_give_the_settings_and_one_label_column_stays_a_string():
    assert flags() == ReadSettings()
    assert flags("--label-column", "a").label_column == "a"
    given = flags("--label-column=a", "--label-column=b", "--quote=None", "--escape=\\", "--no-header", "--sheet=May")
    assert given == ReadSettings(label_column=("a", "b"), quote="none", escape="\\", header=False, sheet="May")
    assert ReadSettings(**json.loads(given.model_dump_json())) == given


def delimited(rows, header=True, trailing=(), **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows([rows[0]] * header + [[*row.values(), *trailing] for row in rows])
    return text.getvalue().encode()


def spark_csv(rows):
    def field(value):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"' if escaped != value or set(value) & set(",\n") else value

    return "\n".join(",".join(map(field, cells)) for cells in [rows[0], *(row.values() for row in rows)]).encode()


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for cells in [["Tickets of May"], [], list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append(cells)
    book.save(content)
    return content.getvalue()


def saved(write_table, table):
    sink = io.BytesIO()
    write_table(table, sink)
    return sink.getvalue()


def arrow_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


def class_labels(rows):
    names = sorted({row["label"] for row in rows})
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    table = pa.Table.from_pylist([row | {"label": names.index(row["label"])} for row in rows])
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def categories(rows):
    table = pa.Table.from_pylist(rows)
    return pa.table({name: table[name].dictionary_encode() for name in table.column_names})


def zipped(content):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train.csv", content)
    return sink.getvalue()


def as_json(shape, **options):
    return lambda rows: json.dumps(shape(rows), **options).encode()


def as_lines(shape):
    return lambda rows: serialise(list(map(shape, rows)), "jsonl")


def label_studio(row):
    result = {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": [row["label"]]}}
    return {"id": row["id"], "data": {"text": row["text"]}, "annotations": [{"result": [result]}], "predictions": []}


def argilla(row):
    return {"id": row["id"], "fields": {"text": row["text"]}, "responses": {"label": [{"value": row["label"]}]}}


def flat_argilla(row):
    answers = {"label.responses": [row["label"]], "label.responses.status": ["submitted"], "label.suggestion": "x"}
    return {"id": row["id"], "text": row["text"]} | answers


def prodigy_choice(row):
    return row | {"label": "Topic?", "options": [{"id": "x"}], "accept": [row["label"]], "answer": "accept"}


def by_column(rows, cells):
    return {name: cells([row[name] for row in rows]) for name in rows[0]}


NUMBERED = {"header": False, "id_column": "1", "text_columns": ("2",), "label_column": "3"}
SPELLINGS = {
    "a.csv": (delimited, {}),
    "crlf.csv": (lambda rows: delimited(rows, lineterminator="\r\n", quoting=csv.QUOTE_ALL), {}),
    "semicolons.csv": (lambda rows: delimited(rows, delimiter=";"), {}),
    "trailing.csv": (lambda rows: delimited(rows, trailing=[""]), {}),
    "apostrophes.csv": (lambda rows: delimited(rows, quotechar="'"), {"quote": "'"}),
    "unquoted.csv": (
        lambda rows: delimited(rows, quoting=csv.QUOTE_NONE, quotechar=None, escapechar="\\"),
        {"quote": "none", "escape": "\\"},
    ),
    "spark.csv": (spark_csv, {"escape": "\\"}),
    "headerless.csv": (lambda rows: delimited(rows, header=False), NUMBERED),
    "a.tsv": (lambda rows: delimited(rows, delimiter="\t"), {}),
    "utf16.csv": (lambda rows: delimited(rows).decode().encode("utf-16"), {}),
    "chinese.csv": (lambda rows: delimited(rows).decode().encode("gb18030"), {"encoding": "gb18030"}),
    "a.csv.zip": (lambda rows: zipped(delimited(rows)), {}),
    "plain.csv.gzip": (delimited, {}),
    "a.jsonl.zst": (lambda rows: COMPRESS[".zst"](serialise(rows, "jsonl")), {}),
    "array.json": (as_json(list), {}),
    "indented.json": (as_json(list, indent=2, ensure_ascii=False), {}),
    "jq.json": (lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows).encode(), {}),
    "wrapped.json": (as_json(lambda rows: {"count": len(rows), "items": rows}), {}),
    "lists.json": (as_json(lambda rows: by_column(rows, list)), {}),
    "pandas.json": (as_json(lambda rows: by_column(rows, lambda cells: dict(enumerate(cells)))), {}),
    "index.json": (as_json(lambda rows: dict(enumerate(rows))), {}),
    "split.json": (as_json(lambda rows: {"columns": list(rows[0]), "data": [list(r.values()) for r in rows]}), {}),
    "studio.json": (as_json(lambda rows: list(map(label_studio, rows))), {}),
    "control.json": (as_json(lambda rows: list(map(label_studio, rows))), {"label_column": "topic"}),
    "argilla.json": (as_json(lambda rows: list(map(argilla, rows))), {}),
    "argilla.parquet": (lambda rows: serialise(list(map(flat_argilla, rows)), "parquet"), {}),
    "prodigy.jsonl": (as_lines(prodigy_choice), {}),
    "doccano.jsonl": (as_lines(lambda row: row | {"label": [row["label"]], "Comments": []}), {}),
    "nested.jsonl": (
        as_lines(lambda row: {"id": row["id"], "a": {"b": row}}),
        {"text_columns": ("a.b.text",), "label_column": "a.b.label"},
    ),
    "nested.parquet": (
        lambda rows: serialise([row | {"label": None, "meta": row} for row in rows], "parquet"),
        {"label_column": "meta.label"},
    ),
    "a.parquet.gzip": (lambda rows: serialise(rows, "parquet"), {}),
    "categories.parquet": (lambda rows: saved(pq.write_table, categories(rows)), {}),
    "classes.parquet": (lambda rows: saved(pq.write_table, class_labels(rows)), {}),
    "classes.arrow": (lambda rows: saved(arrow_stream, class_labels(rows)), {}),
    "a.feather": (lambda rows: saved(pyarrow.feather.write_feather, categories(rows)), {}),
    "a.xlsx": (workbook, {}),
}
WORDS = st.text("abé漢😀,;'\"\\", min_size=1, max_size=5).map("w{}z".format)
TEXTS = st.lists(st.tuples(WORDS, st.sampled_from([" ", ", ", "\n"])).map("".join), min_size=1, max_size=4)
TABLES = st.lists(st.tuples(TEXTS, st.sampled_from(["billing", "règlement", "c++", "7"])), min_size=2, max_size=6)


@pytest.mark.slow
@settings(derandomize=True, max_examples=12, deadline=None, database=None, phases=[Phase.generate])
@given(table=TABLES)
def test_one_table_gives_the_same_rows_and_classes_in_every_format_and_spelling(tmp_path_factory, table):
    rows = [{"id": f"0{n}", "text": "".join(words) + "end", "label": label} for n, (words, label) in enumerate(table)]

    def check(path, expected=rows, **options):
        found = read(path, labelled=True, part_bytes=60, **options)
        labels = Labelling.of(found["label"], None).read(found["label"])
        got = sorted(zip(found["id"], found["text"], labels, strict=True), key=lambda row: row[0] or "")
        assert got == [(row["id"], row["text"], [row["label"]]) for row in expected], path.name
        assert not found.rejected

    folder = tmp_path_factory.mktemp("spellings")
    for name, (spell, options) in SPELLINGS.items():
        (folder / name).write_bytes(spell(rows))
        check(folder / name, **options)
    pq.write_to_dataset(pa.Table.from_pylist(rows), folder / "hive", partition_cols=["label"])
    check(folder / "hive")
    one_line = [row | {"id": None, "text": row["text"].replace("\n", " ")} for row in rows]
    (folder / "a.train").write_text("".join(f"__label__{row['label']} {row['text']}\n" for row in one_line))
    check(folder / "a.train", one_line)


CSV_PIECES = ["a", "1", " ", ",", "\n", "\r\n", "\r", '"', '""', "é", "\\", "\n2,b", '\n3,"c,\nd"', "\nid,text", "\n,"]
JSON_CELLS = ['"a"', '"\\udc80"', '"\\u00e9"', '" "', "1", "-0", "1.0", "1e99", "null", "NaN", "Inf", "[1]", '"\t"']
JSON_PAIRS = st.tuples(st.sampled_from(["id", "text", "text", "ID", "Text", "x"]), st.sampled_from(JSON_CELLS))
JSON_LINES = st.lists(JSON_PAIRS.map(lambda pair: '"{}": {}'.format(*pair)), max_size=3).map(
    lambda pairs: "{" + ", ".join(pairs) + "}"
) | st.sampled_from(['{"id": 1, "text": "a"}', '{"data": {"text": "a"}}', "", '{"text": "a"}{"text": "b"}', "{"])
FILES = st.one_of(
    st.tuples(
        st.just("a.csv"),
        st.sampled_from(["id,text\n", "text\n", "text,id\n"]),
        st.lists(st.sampled_from(CSV_PIECES), max_size=20).map("".join),
    ),
    st.tuples(st.just("a.jsonl"), st.just('{"id": 1, "text": "a"}\n'), st.lists(JSON_LINES, max_size=8).map("\n".join)),
    st.tuples(st.just("a.txt"), st.just("a\n"), st.text("a \r\né", max_size=20)),
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(file=FILES, block_bytes=st.integers(1, 60))
def test_arrows_parsers_give_the_careful_paths_rows_rejections_and_batches(tmp_path_factory, file, block_bytes):
    name, start, body = file
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes((start + body).encode())
    assert check_reading(path, block_bytes) is not None


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_an_ordinary_file_is_parsed_by_arrow_alone(write, monkeypatch, suffix):
    monkeypatch.setattr("docsieve.corpus.rows._Run.add", None)
    texts = ['a "quoted", word', "Dear Sir,\n\ntwo lines", None, "漢字" * 3000]
    rows = read(write(f"a.{suffix}", serialise([{"id": n, "text": text} for n, text in enumerate(texts)], suffix)))
    assert (rows["text"], rows.reasons) == (list(filter(None, texts)), {3: "the text is blank"})
