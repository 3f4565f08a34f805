import gzip
import pickle
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from docsieve.config.reading import ReadSettings
from docsieve.corpus import records
from docsieve.corpus.batches import BATCH_CHARACTERS, BATCH_ROWS
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import FileError, read_part, split_file
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store.location import Location
from reading import COMPRESS, read, serialise

TABULAR = ["csv", "tsv", "jsonl", "parquet"]
every_format = pytest.mark.parametrize("suffix", TABULAR)
BROKEN_LINES = {"csv": [b"a,b,c,d\n", b'x,"open" quote,y\n'], "tsv": [b"a\n"], "jsonl": [b'{"text": "cut\n', b"[]\n"]}


def parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    texts=st.lists(st.none() | st.text('ab ,;"\\\r\né漢😀', max_size=12), min_size=1, max_size=20),
    suffix=st.sampled_from(TABULAR),
    compression=st.just("") | st.sampled_from(list(COMPRESS)),
    part_bytes=st.integers(1, 300),
    data=st.data(),
)
def test_each_row_is_a_document_or_rejected_once_under_its_own_number(
    tmp_path_factory, texts, suffix, compression, part_bytes, data
):
    rows = [{"id": str(row), "text": text, "label": "x"} for row, text in enumerate(texts, 1)]
    if suffix == "parquet":
        content, compression = serialise(rows, suffix), ""
    else:
        content = b"" if suffix == "jsonl" else serialise(rows, suffix).partition(b"\n")[0] + b"\n"
        for row in rows:
            line = serialise([row], suffix)
            if data.draw(st.integers(0, 4)) == 4:
                content += data.draw(st.sampled_from(BROKEN_LINES[suffix]))
                row["text"] = None
            else:
                content += line if suffix == "jsonl" else line.partition(b"\n")[2]
    path = tmp_path_factory.getbasetemp() / f"property.{suffix}{compression}"
    path.write_bytes(COMPRESS[compression](content))

    found = read(path, part_bytes=part_bytes)

    good = [(int(row["id"]), row["id"], row["text"]) for row in rows if (row["text"] or "").strip()]
    assert list(zip(found["row"], found["id"], found["text"], strict=True)) == good
    assert sorted(found["row"] + [row["row"] for row in found.rejected]) == list(range(1, len(rows) + 1))


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(body=st.text('a,\t"\r\n é', max_size=60), suffix=st.sampled_from(["csv", "tsv"]), part_bytes=st.integers(1, 20))
def test_parts_agree_with_the_whole_file_however_malformed_it_is(tmp_path_factory, body, suffix, part_bytes):
    path = tmp_path_factory.getbasetemp() / f"malformed.{suffix}"
    path.write_bytes((("id,text\n" if suffix == "csv" else "id\ttext\n") + body).encode())
    assert read(path, part_bytes=part_bytes) == read(path)


@every_format
def test_a_part_can_be_sent_to_a_worker_and_read_alone(write, suffix):
    path = write(f"a.{suffix}", serialise([{"text": f"text {row}"} for row in range(1, 100)], suffix))
    parts = split_file(find_files([str(path)])[0], ReadSettings(), 200)
    assert len(parts) > 3
    assert [part.index for part in parts] == list(range(len(parts)))
    (batch,) = read_part(pickle.loads(pickle.dumps(parts[2])), ReadSettings())
    assert batch.documents["text"].to_pylist() == [f"text {parts[2].first_row + n}" for n in range(parts[2].rows)]


@every_format
def test_values_come_back_exactly_as_given_and_duplicates_stay(write, suffix):
    values = ["NA", "null", "None", "nan", "true", "007", "007", "1e5", "5.0", "12345678901234567890"]
    values += ["漢字", "مرحبا", "👩‍🔬", "<script>", "=1+1", "a/b", "$x^$", "a\0b", " padded "]
    content = serialise([{"id": value, "text": value, "label": value} for value in values], suffix)
    rows = read(write(f"a.{suffix}", content), labelled=True)
    assert rows["id"] == rows["text"] == rows["label"] == values


def test_json_numbers_keep_their_digits_and_whole_labels_lose_their_point(write):
    ids, labels = ["1e5", "12345678901234567890", "1.50", "7", "8"], ["5", "10.0", "0.5", "true", "NaN"]
    lines = [f'{{"id": {i}, "text": 42, "label": {label}}}\n' for i, label in zip(ids, labels, strict=True)]
    rows = read(write("a.jsonl", "".join(lines)), labelled=True)
    assert (rows["id"], rows["label"], rows["text"]) == (ids, ["5", "10", "0.5", "true", None], ["42"] * 5)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pa.array([1, 10, None]), ["1", "10", None]),
        (pa.array([5.0, 0.1, float("nan")]), ["5", "0.1", None]),
        (pa.array([5.0, 0.1, float("nan")], pa.float32()), ["5", "0.1", None]),
        (pa.array([True, False, None]), ["true", "false", None]),
        (pa.array(["a", "b", None]).dictionary_encode(), ["a", "b", None]),
        (pa.array([b"a", b"b", None]), ["a", "b", None]),
    ],
)
def test_parquet_labels_of_any_type_become_strings(tmp_path, labels, expected):
    assert read(parquet(tmp_path / "a.parquet", text=list("abc"), label=labels), labelled=True)["label"] == expected


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_list_comes_as_json_and_a_list_of_labels_has_its_items_quoted(write, suffix):
    path = write(f"a.{suffix}", serialise([{"text": "a", "label": [3, 4], "tags": [1, 2]}], suffix))
    assert read(path, labelled=True)["label"] == ['["3", "4"]']
    assert read(path, keep=["tags"])["tags"] == ["[1, 2]"]


@every_format
def test_blank_texts_are_rejected_and_their_neighbours_keep_their_ids(write, suffix):
    texts = ["a", "", None, " \t\n", "\xa0\u200b", "f"]
    rows = read(write(f"a.{suffix}", serialise([{"id": f"n{n}", "text": t} for n, t in enumerate(texts)], suffix)))
    assert (rows["id"], rows["row"]) == (["n0", "n5"], [1, 6])
    assert [(row["id"], row["reason"]) for row in rows.rejected] == [
        (f"n{n}", "the text is blank") for n in range(1, 5)
    ]


def test_bad_json_lines_cost_only_themselves(write):
    lines = ['{"text": "cut', "[1]", '{"id": 3}', '{"text": ["a"]}', r'{"id": "\ud83d", "text": "\ud83d"}', "[" * 9999]
    rows = read(write("a.jsonl", "\n\n".join([*lines, r'{"Text": "\ud83d\ude00\u0000"}'])))
    assert (rows["text"], rows["row"]) == (["😀\0"], [7])
    expected = ["not valid JSON", "not a JSON object", "blank", "a list", "lone surrogate", "not valid JSON"]
    assert all(words in reason for words, reason in zip(expected, rows.reasons.values(), strict=True))


def test_files_whose_columns_differ_are_all_read(write, tmp_path):
    parquet(tmp_path / "a.parquet", id=[1], text=["a"], extra=pa.nulls(1))
    parquet(tmp_path / "b.parquet", extra=[0.5], text=pa.array(["b"], pa.large_string()), id=["x"])
    write("c.csv", "extra,text\nkept,c\n")
    rows = read(tmp_path, keep=["extra"])
    assert (rows["id"], rows["text"], rows["extra"]) == (["1", "x", None], ["a", "b", "c"], [None, "0.5", "kept"])
    assert rows["source"] == [str(tmp_path / name) for name in ("a.parquet", "b.parquet", "c.csv")]


@every_format
def test_named_columns_are_used_and_texts_are_joined(write, suffix):
    given = [{"key": "k", "body": "Body", "subject": subject, "queue": "q", "user": "u"} for subject in ("Hi", None)]
    columns = {"id_column": "key", "label_column": "queue", "group_column": "user"}
    rows = read(
        write(f"a.{suffix}", serialise(given, suffix)), labelled=True, text_columns=("subject", "body"), **columns
    )
    assert rows["text"] == ["Hi\n\nBody", "Body"]
    assert (rows["id"], rows["label"], rows["group"]) == (["k", "k"], ["q", "q"], ["u", "u"])


@every_format
@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "--text-column body"),
        ({"text_columns": ("body",), "labelled": True}, "--label-column queue"),
        ({"text_columns": ("body",), "id_column": "key"}, "--id-column with one of them"),
        ({"text_columns": ("body",), "keep": ["queu"]}, "--keep queue"),
    ],
)
def test_a_missing_column_is_reported_with_the_columns_and_the_flag(write, suffix, options, advice):
    path = write(f"a.{suffix}", serialise([{"id": "1", "body": "a", "queue": "b"}], suffix))
    with pytest.raises(FileError, match=f"It has: id, body, queue. Try {advice}.") as raised:
        read(path, **options)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_kept_column_cannot_replace_one_of_ours(write):
    with pytest.raises(DocsieveError, match='Cannot keep the column "source"'):
        read(write("a.csv", "text,source\na,web\n"), keep=["source"])


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "café €"), ("utf-16-be", "plain"), ("shift_jis", "日本語")])
def test_another_encoding_gives_the_right_text_or_names_the_flag(write, encoding, text):
    path = write("a.csv", ("text\r\n" + f"{text}\r\n" * 9).encode(encoding))
    assert read(path, encoding=encoding, part_bytes=10)["text"] == [text] * 9
    with pytest.raises(FileError, match=r"not UTF-8.*--encoding"):
        read(path)


def test_a_few_damaged_bytes_cost_only_their_row(write, tmp_path):
    write("a.csv", "text\nnaïve café\n".encode() + b"caf\xe9\nend\n")
    parquet(tmp_path / "b.parquet", text=pa.array([b"fine", b"caf\xe9"]).view(pa.string()))
    rows = read(tmp_path)
    assert rows["text"] == ["naïve café", "end", "fine"]
    assert ["--encoding" in row["reason"] for row in rows.rejected] == [True, True]


@pytest.mark.parametrize("name", ["klingon", "base64"])
def test_an_unknown_encoding_is_refused_before_any_file_is_read(name):
    with pytest.raises(ValidationError, match="no encoding"):
        ReadSettings(encoding=name)


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.csv.bz2", "a.jsonl.zst", "a.jsonl.xz"])
@pytest.mark.parametrize("kept", [slice(5), slice(200), slice(-2)])
def test_a_truncated_file_fails_by_name(write, name, kept):
    _, suffix, *compression = name.split(".")
    content = serialise([{"text": f"text {n**5}"} for n in range(200)], suffix)
    with pytest.raises(FileError, match=f"{name}.*cut short"):
        read(write(name, COMPRESS[f".{compression[0]}" if compression else ""](content)[kept]))


@pytest.mark.parametrize("compression", list(COMPRESS))
def test_joined_compressed_files_are_read_to_the_end(write, compression):
    content = b"".join(map(COMPRESS[compression], [b'{"text": "a"}\n', b'{"text": "b"}\n']))
    assert read(write(f"a.jsonl{compression}", content))["text"] == ["a", "b"]


@every_format
def test_a_text_at_the_limit_is_read_and_a_longer_one_rejected(write, suffix):
    texts = ["a" * records.MAX_TEXT_BYTES, "é" * (records.MAX_TEXT_BYTES // 2 + 1), "short"]
    rows = read(write(f"a.{suffix}", serialise([{"text": text} for text in texts], suffix)))
    assert list(map(len, rows["text"])) == [records.MAX_TEXT_BYTES, 5]
    assert rows.reasons == {2: "the text is longer than 16 MiB"}


@pytest.mark.parametrize(
    ("name", "start", "end"), [("a.csv", b'text\n"', b'"\nnext'), ("a.jsonl", b'{"text": "', b'"}\n{"text": "next"}')]
)
def test_a_line_over_the_record_limit_is_one_rejected_row(write, name, start, end):
    rows = read(write(name, start + b"a" * (records.MAX_RECORD_BYTES + 9) + end))
    assert (rows["text"], rows["row"]) == (["next"], [2])
    assert "record is longer" in rows.reasons[1]


def test_a_file_that_expands_too_far_is_refused(write, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "ALWAYS_DECOMPRESSED_BYTES", 1000)
    pq.write_table(pa.table({"text": ["a" * 4_000_000]}), tmp_path / "a.parquet", compression="zstd")
    for path in (write("a.txt.gz", gzip.compress(b"a" * 4_000_000)), tmp_path / "a.parquet"):
        with pytest.raises(FileError, match="more than 500 times its size"):
            read(path)


def test_batches_are_bounded_in_rows_and_size_even_within_one_row_group(tmp_path):
    path = parquet(tmp_path / "a.parquet", text=["a"] * 10_000 + ["b" * (1 << 20)] * 20)
    (part,) = split_file(find_files([str(path)])[0], ReadSettings(), 1)
    tables = [batch.documents for batch in read_part(part, ReadSettings())]
    assert sum(map(len, tables)) == 10_020
    assert max(map(len, tables)) == BATCH_ROWS
    assert max(table["text"].nbytes for table in tables) < BATCH_CHARACTERS + (2 << 20)


def test_an_object_store_is_read_like_a_disk_and_in_large_blocks(bucket, s3_server):
    noise = random.Random(0)
    rows = [{"id": str(n), "text": noise.randbytes(10_000).hex()} for n in range(300)]
    files = {f"a.{suffix}": serialise(rows[:10], suffix) for suffix in TABULAR}
    files |= {"large.csv": serialise(rows, "csv"), "large.jsonl.gz": gzip.compress(serialise(rows, "jsonl"), 1)}
    for name, content in files.items():
        (Location.of(bucket) / f"in/day 1/{name}").write_bytes(content)
    small = read(f"{bucket}/in/*/a.*", part_bytes=50_000)
    assert small["text"] == [row["text"] for row in rows[:10]] * 4
    assert small["source"][0] == f"{bucket}/in/day 1/a.csv"
    before = s3_server.requests()
    assert read(f"{bucket}/in/**/large.*")["text"] == [row["text"] for row in rows] * 2
    assert s3_server.requests() - before < 20


def test_reading_imports_no_heavy_library(write, tmp_path):
    for suffix in TABULAR:
        write(
            f"a.{suffix}",
            serialise([{"id": 1, "text": "a", "label": [0.5]}, {"id": None, "text": "", "label": None}], suffix),
        )
    script = f"""
import sys
from docsieve.config.reading import ReadSettings
from docsieve.corpus import listing
from docsieve.corpus import reader
for file in listing.find_files([{str(tmp_path)!r}]):
    for options in ({{}}, {{"labelled": True}}, {{"keep_all": True}}):
        assert list(reader.read_part(reader.Part(file), ReadSettings(text_columns=("text", "id")), **options))
print(sorted({{"pandas", "torch", "ray"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("saved_as", "text"),
    [("gbk", "房间很干净服务也不错"), ("shift_jis", "パスワードを忘れました"), ("cp1251", "Посылка потерялась")],
)
def test_garbled_text_is_refused_and_no_error_steers_towards_it(write, saved_as, text):
    path = write("a.csv", ("text\n" + f"{text}\n" * 5).encode(saved_as))
    with pytest.raises(FileError, match="--encoding") as raised:
        read(path)
    assert "1252" not in str(raised.value)
    for wrong in ("cp1252", "latin-1"):
        with pytest.raises(FileError, match=f"not {wrong} text"):
            read(path, encoding=wrong)
    assert read(path, encoding=saved_as)["text"] == [text] * 5


def test_a_western_encoding_reads_western_text_but_not_utf_8(write):
    content = "text\n" + "Þýðingin á “ræðunni” — très réécrite, größer\n" * 20
    assert len(read(write("a.csv", content.encode("cp1252")), encoding="cp1252")["text"]) == 20
    with pytest.raises(FileError, match="Leave out --encoding"):
        read(write("a.csv", content), encoding="cp1252")


def test_an_escaped_surrogate_is_not_blamed_on_the_encoding(write):
    rows = read(write("a.jsonl", '{"text": "é é \\udc80"}\n'.encode() + b'{"text": "\x80"}\n'))
    assert ["--encoding" in reason for reason in rows.reasons.values()] == [False, True]


@pytest.mark.parametrize("nested", [False, True])
def test_a_repeated_dictionary_value_counts_towards_the_limit(tmp_path, monkeypatch, nested):
    monkeypatch.setattr(records, "ALWAYS_DECOMPRESSED_BYTES", 64 << 20)
    repeats = pa.DictionaryArray.from_arrays([0] * 100, ["a" * (4 << 20)])
    table = {"text": ["a"], "tags": pa.ListArray.from_arrays([0, 100], repeats)} if nested else {"text": repeats}
    pq.write_table(pa.table(table), tmp_path / "a.parquet", compression="zstd", store_schema=False)
    parts = split_file(find_files([str(tmp_path)])[0], ReadSettings(), 1 << 20)
    with pytest.raises(FileError, match="more than 500 times its size"):
        next(read_part(parts[0], ReadSettings(), keep=["tags"] * nested))


@every_format
def test_a_busy_store_is_a_reason_to_retry(write, monkeypatch, suffix):
    def refuse(_):
        raise OSError("When reading key 'a' in bucket 'b': AWS Error SLOW_DOWN during GetObject operation: 503")

    path = write(f"a.{suffix}", serialise([{"text": "a"}], suffix))
    monkeypatch.setattr(Location, "open", refuse)
    for part_bytes in (1, 1000):
        with pytest.raises(TemporaryError):
            read(path, part_bytes=part_bytes)


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_is_read_in_any_encoding_and_in_batches_of_the_size_asked_for(tmp_path, encoding):
    texts = [f"{n**9} text" for n in range(5000)]
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", use_dictionary=False, column_encoding=encoding)
    (part,) = split_file(find_files([str(tmp_path)])[0], ReadSettings(), 1 << 30)
    found = [batch.documents["text"].to_pylist() for batch in read_part(part, ReadSettings(), batch_rows=4500)]
    assert found == [texts[:4500], texts[4500:]]
