import pytest

from docsieve.corpus.reader import FileError
from reading import read


@pytest.mark.parametrize("part_bytes", [1, 1000])
def test_a_text_file_named_alone_has_one_text_per_line_and_rows_are_line_numbers(write, part_bytes):
    rows = read(write("a.txt", "\ufeffone\r\n\r\n \nstray\rreturn\u2028too\nlast"), part_bytes=part_bytes)
    assert (rows["text"], rows["row"]) == (["one", "stray\rreturn\u2028too", "last"], [1, 4, 5])
    assert rows.reasons == {3: "the text is blank"}


def test_class_folders_give_one_labelled_document_per_file(write, tmp_path):
    write("news/2024/a.txt", "Title\r\n\r\nBody\r\n")
    write("sport/10234", "Goal\nagain")
    rows = read(tmp_path, labelled=True, part_bytes=1)
    assert (rows["text"], rows["label"]) == (["Title\n\nBody", "Goal\nagain"], ["news", "sport"])


def test_a_text_file_outside_the_class_folders_has_no_label(write, tmp_path):
    write("a.txt", "hello")
    with pytest.raises(FileError, match="one folder per class"):
        read(tmp_path, labelled=True)


def test_several_text_files_are_read_only_when_their_meaning_is_certain(write, tmp_path):
    paths = [write("a.txt", "one\n\n"), write("b.txt", "two")]
    assert read(tmp_path)["text"] == ["one", "two"]
    write("b.txt", "two\nthree")
    for inputs in ([tmp_path], paths):
        with pytest.raises(FileError, match=r"--format documents.*--format lines"):
            read(*inputs)
    assert read(tmp_path, format="lines")["text"] == ["one", "two", "three"]
    assert read(tmp_path, format="documents")["text"] == ["one\n", "two\nthree"]


def test_format_applies_only_where_the_name_does_not_settle_it(write, tmp_path):
    write("a.txt", "id\ttext\n1\tone\n")
    write("b.jsonl", '{"text": "two"}')
    write("part-00000", "id\ttext\n3\tthree\n")
    assert read(tmp_path, format="tsv")["text"] == ["one", "two", "three"]
