import os

import pytest

from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import FileError
from docsieve.errors import DocsieveError
from reading import read


@pytest.fixture
def tree(write, tmp_path):
    for name in ("a.csv", "b.jsonl", "2024/01/c.csv", "2024/old/d.csv", "2025/e.csv"):
        write(f"in/{name}", "text\nhello\n")
    return tmp_path / "in"


def names(*inputs, **options):
    return "".join(sorted(file.location.name[0] for file in find_files([str(where) for where in inputs], **options)))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("", "abcde"), ("*.csv", "a"), ("**/*.csv", "acde"), ("202?", "cde"), ("*/*/[cx].csv", "c"), ("**/old", "d")],
)
def test_folders_are_recursive_and_globs_match_as_in_a_shell(tree, pattern, expected):
    assert names(tree / pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("*.csv", "b"), ("old", "abce"), ("2024/*", "abe"), ("**/old/**", "abce"), ("in/a.csv", "bcde"), ("in", "abcde")],
)
def test_exclude_leaves_out_files_and_folders_but_ignores_names_above_the_input(tree, pattern, expected):
    assert names(tree, exclude=[pattern]) == expected


def test_a_file_has_one_source_however_and_wherever_it_is_named(tree, monkeypatch):
    monkeypatch.chdir(tree / "2025")
    assert [file.source for file in find_files(["e.csv", "../2025", f"{tree}/*/e.csv"])] == [f"{tree}/2025/e.csv"]


def test_a_path_that_exists_is_not_a_glob(write, tmp_path):
    for name in ("a[1].csv", "a1.csv", "[x]/b.csv", "x/c.csv"):
        write(name, "text\n")
    assert [file.location.name for file in find_files([f"{tmp_path}/a[1].csv"])] == ["a[1].csv"]
    assert names(tmp_path / "[x]/*.csv") == "b"


def test_an_empty_string_or_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(DocsieveError, match="empty string"):
        find_files([""])
    with pytest.raises(DocsieveError, match="is a pipe"):
        names(tmp_path / "pipe")


def test_empty_files_and_litter_give_no_rows_and_no_error(write, tmp_path, caplog):
    for name in ("_SUCCESS", ".DS_Store", ".a.csv.crc", "a.crc", ".git/x.csv", "__MACOSX/a.csv"):
        write(name, b"\0\xff")
    for name in ("empty.csv", "empty.parquet", "empty.jsonl.gz", "empty"):
        write(name, b"")
    write("blank.csv", "\n\n")
    write("header.csv", "id,text\n")
    write("_2024.csv", "text\nhello\n")
    rows = read(tmp_path)
    assert (rows["text"], rows.rejected, caplog.text) == (["hello"], [], "")


def test_notes_are_passed_over_aloud_and_unknown_types_fail(write, tmp_path, caplog):
    write("a.csv", "text\nhello\n")
    write("README.md", "About")
    write("b.csv.tmp", "text\nhalf")
    assert read(tmp_path)["text"] == ["hello"]
    assert "README.md, b.csv.tmp" in caplog.text
    write("data.docx", b"PK\3\4")
    with pytest.raises(FileError, match=r"format of .*data\.docx.*--format"):
        read(tmp_path)


def test_a_link_to_a_folder_doubles_no_file(tree):
    (tree / "latest").symlink_to("2025")
    assert names(tree) == "abcde"


def test_a_link_to_a_file_doubles_no_file(write, tmp_path):
    (tmp_path / "latest.csv").symlink_to(write("day1.csv", "text\nhello\n"))
    assert [file.location.name for file in find_files([str(tmp_path), str(tmp_path / "latest.csv")])] == ["day1.csv"]


def test_a_link_to_a_file_without_a_suffix_is_read_by_its_own_name(write, tmp_path):
    (tmp_path / "train.csv").symlink_to(write("blobs/9f2c", "text\nhello\n"))
    assert read(tmp_path / "train.csv")["text"] == ["hello"]
