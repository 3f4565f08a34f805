import pytest

from docsieve.corpus.reader import FileError
from reading import read, serialise

CLEAN = 'id,text,label\n007,"Café, ""good""; yes",pos\n2,plain,neg\n'
SAVED = {
    "semicolons": 'id;text;label\n007;"Café, ""good""; yes";pos\n2;plain;neg\n',
    "tabs": 'id\ttext\tlabel\n007\tCafé, "good"; yes\tpos\n2\tplain\tneg\n',
    "spaces after commas": 'id, text, label\n007, "Café, ""good""; yes", pos\n2, plain, neg\n',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "byte-order mark": '\ufeff"id"' + CLEAN[2:],
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Tickets, March, all queues\nExported today,,\n\n" + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "header's case and spaces": CLEAN.replace("id,text", "ID, Text "),
    "wrapped heading": CLEAN.replace("text", '"text\n"'),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("part_bytes", [1, 1000])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, way, part_bytes):
    clean = read(write("DATA.CSV", CLEAN), labelled=True)
    assert clean["text"] == ['Café, "good"; yes', "plain"]
    assert read(write("DATA.CSV", SAVED[way]), labelled=True, part_bytes=part_bytes) == clean


def test_quoted_line_breaks_hold_wherever_blocks_and_parts_end(write):
    rows = [{"id": str(n), "text": f'é{n}\n{n},"looks like a row"\r\n' * 20} for n in range(5000)]
    found = read(write("a.csv", serialise(rows, "csv")), part_bytes=100_003)
    assert found["text"] == [row["text"] for row in rows]
    assert found["row"] == list(range(1, 5001))


def test_the_texts_of_a_one_column_file_stay_whole(write):
    texts = ["a;b;c", "d\te\tf", "g|h", "i, j"]
    assert read(write("a.csv", "\n".join(["text", *texts])))["text"] == texts


def test_a_record_of_the_wrong_width_costs_only_itself(write):
    rows = read(write("a.csv", 'id,text\n1,a\n2,b,c\n3\n4,"d\ne",f\nid,text\n6,g\n'))
    assert (rows["id"], rows["row"]) == (["1", "6"], [1, 6])
    assert [row["id"] for row in rows.rejected] == ["2", "3", "4", None]
    assert "more fields" in rows.reasons[2]
    assert "fewer fields" in rows.reasons[3]


@pytest.mark.parametrize("later", ["4,d,y", '4,"d, e",y', '4,"d\ne",y', '4,d,y"', '4,d,""'])
def test_an_unclosed_quote_swallows_no_other_row(write, later):
    rows = read(write("a.csv", f'id,text,label\n1,a,x\n2,"b,x\n3,c,x\n{later}\n5,e,x\n'))
    assert (rows["id"], rows["row"]) == (["1", "3", "4", "5"], [1, 3, 4, 5])
    assert "quote" in rows.reasons[2]


@pytest.mark.parametrize("part_bytes", [50, 1 << 20])
@pytest.mark.parametrize("between", [0, 1, 300])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,text", "{n},{text}"),
        ("text,label", "{text},sales"),
        ("id;text;label", "T-{n};{text};sales"),
        ("id, text", "{n}, {text}"),
        ("id,text,note", "{n},{text},"),
    ],
)
def test_two_stray_quotes_swallow_no_row(write, header, row, between, part_bytes):
    texts = ["first", '"it begins', *(f"row {n}" for n in range(between)), 'a screen of 15"', "last"]
    lines = [row.format(n=n, text=text) for n, text in enumerate(texts)]
    path = write("a.csv", "\n".join([header, *lines]))
    rows = read(path, part_bytes=part_bytes)
    assert rows["text"] == [texts[0], *texts[2:]]
    assert list(rows.reasons) == [2]
    assert "--quote" in rows.reasons[2]
    assert read(path, quote="none")["text"] == texts
    assert len(read(path, quote='"')["text"]) == 3


def test_stray_quotes_swallow_no_row_among_ragged_rows_or_in_a_file_of_one_column(write):
    lines = ['0,"open', *(f"{n},row{', with a comma' * (n % 2)}" for n in range(1, 99)), '99,shut"']
    rows = read(write("a.csv", "\n".join(["id,text", *lines])))
    assert (len(rows.documents), len(rows.rejected)) == (50, 50)
    lines = ['p1,"open', *["urgent,a row"] * 50, 'low,shut"']
    assert len(read(write("a.csv", "\n".join(["label,text", *lines]))).documents) == 51
    texts = ['"open', *(f"row {n}" for n in range(200)), 'shut"']
    assert read(write("a.csv", "\n".join(["text", *texts])))["text"] == texts[1:]


@pytest.mark.parametrize("columns", ["text", "id text", "text label", "id text label"])
@pytest.mark.parametrize(
    "text",
    [
        "Hi team,\nplease help",
        "Hello,\n\nmy order, number 5, is late.\n\nThanks,\nAl",
        "Smith, John\nHigh Street, 12\nLeeds, UK",
        "\n".join(f"Line {n}, of a poem" for n in range(15)),
        'I said "no",twice\nyou said "yes",once',
    ],
)
def test_a_real_text_of_several_lines_stays_whole(write, columns, text):
    row = {name: {"id": "17", "text": text, "label": "x"}[name] for name in columns.split()}
    rows = read(write("a.csv", serialise([row], "csv")))
    assert (rows["text"], rows.rejected) == ([text], [])


def test_a_pasted_log_is_not_taken_for_rows(write):
    text = "It crashes:\n" + "2024-01-01 10:00:00,123 ERROR no disk\n" * 30
    assert read(write("a.csv", serialise([{"id": "17", "text": text}], "csv")))["text"] == [text]


def test_quotes_in_an_unquoted_tsv_are_characters(write):
    texts = ['"Great" film', '"It begins', "goes on", 'and ends"', '"never closed']
    assert read(write("a.tsv", "id\ttext\n" + "".join(f"{n}\t{t}\n" for n, t in enumerate(texts))))["text"] == texts


def test_two_tsv_lines_that_may_be_one_record_are_not_guessed_at(write):
    rows = read(write("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n3\tc\n'))
    assert rows["id"] == ["2", "3"]
    assert "--quote" in rows.reasons[1]


def test_a_file_of_nothing_but_open_quotes_is_refused_not_read_quadratically(write):
    with pytest.raises(FileError, match="too many unclosed quotes"):
        read(write("a.csv", "id,text\n" + 'a","b\n' * 20_000))


def test_a_row_that_holds_the_word_text_is_not_taken_for_the_header(write):
    with pytest.raises(FileError, match=r"It has: id, kind, body\. Try --text-column body\."):
        read(write("a.csv", "id,kind,body\n1,text,hello\n2,image,cat\n"))


def test_a_column_name_used_twice_is_refused(write):
    with pytest.raises(FileError, match='2 columns named "text"'):
        read(write("a.csv", "text,text\na,b\n"))


def test_a_bare_cr_is_part_of_its_text_unless_it_ends_a_whole_row(write):
    rows = read(write("a.csv", 'text,label\none\rtwo,x\nthree\rfour,"y"\nfive,x\rsix,y\n'), labelled=True)
    assert (rows["text"], rows.rejected) == (["one\rtwo", "three\rfour", "five", "six"], [])


def test_trailing_commas_are_dropped_only_where_they_are_the_files_habit(write):
    assert read(write("a.csv", "text,label\na,x,\nb,y,\nc,z\n"), labelled=True)["label"] == ["x", "y", "z"]
    assert read(write("a.csv", "text,label,\na,x\n"), labelled=True)["label"] == ["x"]
    rows = read(write("a.csv", "text,note\na,\nb,\ncosts 1,000,\n"))
    assert (rows["text"], list(rows.reasons)) == (["a", "b"], [3])


@pytest.mark.parametrize("escape", [None, "\\"])
def test_sparks_escaped_quotes_are_read_and_other_backslashes_stay(write, escape):
    content = 'text,label\n"say \\"hi\\", twice",x\nC:\\temp,y\n"5\\" by\n6",z\n'
    assert read(write("a.csv", content), escape=escape)["text"] == ['say "hi", twice', "C:\\temp", '5" by\n6']


@pytest.mark.parametrize(
    "rows",
    [
        ['1,"My password is hunter2, and it does not work"', "2,Where is my parcel now"],
        ["billing,hunter2", "login,abc", "billing,def"],
        ["review,Jo hunter2", "other,It broke"],
        ["jo@hunter2.example"],
        ["please reset hunter2"],
    ],
)
def test_an_error_never_prints_a_headerless_files_first_row(write, rows):
    with pytest.raises(FileError, match="--no-header") as raised:
        read(write("a.csv", "\n".join(rows)))
    assert "hunter" not in str(raised.value)


def test_without_a_header_columns_go_by_number_and_the_error_says_which(write):
    path = write("a.csv", "7;x;a rather long text\n8;y;another, just as long\n9;x;and a third\n")
    for options in ({}, {"header": False}):
        with pytest.raises(FileError, match=r"--text-column 3 --label-column 2\."):
            read(path, labelled=True, **options)
    rows = read(path, labelled=True, header=False, text_columns=("3",), label_column="2")
    assert (rows["label"], rows["row"]) == (["x", "y", "x"], [1, 2, 3])


@pytest.mark.parametrize("header", ["Betreff,Nachricht", "Ticket ID,Customer message", "id,What would you change?"])
def test_an_error_lists_a_header_that_is_plainly_one(write, header):
    with pytest.raises(FileError, match=f"It has: {header.split(',')[0]}"):
        read(write("a.csv", f"{header}\n1,{'a long text ' * 9}\n"))


@pytest.mark.parametrize("header", ["text,label", '"text","label"'])
@pytest.mark.parametrize("count", [1, 3000])
def test_the_header_of_a_joined_file_is_no_row_despite_its_byte_order_mark(write, header, count):
    rows = read(write("a.csv", 2 * (f"\ufeff{header}\n" + "one,x\n" * count)), labelled=True)
    assert (rows["label"], rows.reasons) == (["x"] * 2 * count, {count + 1: "the record repeats the header"})
