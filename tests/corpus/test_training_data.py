import hashlib
import logging

import pytest

import toy
from docsieve import DocsieveError
from docsieve.corpus import unlabelled
from docsieve.corpus.corrections import Correction
from docsieve.corpus.splits import SPLITS
from labelled import labels_by, read, write_csv


@pytest.fixture
def data(tmp_path, caplog):
    caplog.set_level(logging.INFO, "docsieve")
    return toy.write_corpus(tmp_path / "data", train=toy.rows(120), test=toy.rows(30, seed=1))


def pool(corpus):
    return corpus.column("unlabelled", "text")


def test_several_inputs_are_one_corpus_and_each_is_recorded(data, tmp_path):
    more = [{"text": "'-5 degrees", "guess": "login", "label": "weather"}, {"text": "left blank", "label": ""}]
    corpus = read(data, write_csv(tmp_path / "next.csv", more), data / "test.parquet")
    assert corpus.labels == ("billing", "login", "shipping", "weather")
    assert pool(corpus) == ["left blank"]
    assert [(own.role, own.rows) for own in corpus.inputs] == [("train", 120), ("train", 1), ("test", 30)]
    assert hashlib.sha256((tmp_path / "next.csv").read_bytes()).hexdigest().startswith(corpus.inputs[1].digest)


def test_shards_hold_the_text_without_its_markup(tmp_path):
    rows = toy.rows(40)
    wrapped = [row | {"text": f"<html><body><p>{row['text']}</p></body></html>"} for row in rows]
    plain, marked = (read(toy.write_corpus(tmp_path / name, train=own)) for name, own in [("a", rows), ("b", wrapped)])
    assert marked.key("train", "validation") == plain.key("train", "validation")


def test_the_pool_has_no_copy_and_no_text_of_any_split(data, tmp_path):
    known = [f"<p>{row['text'].upper()}</p>" for row in [*toy.rows(120), *toy.rows(30, seed=1)]]
    texts = ["one", " ONE", "<div>one</div>", "two", *known]
    corpus = read(data, unlabelled=[write_csv(tmp_path / "pool.csv", {"text": texts}), data])
    assert sorted(text.strip().lower() for text in pool(corpus)) == ["one", "two"]
    assert corpus.key(*SPLITS) == read(data).key(*SPLITS)
    assert read(data).shards["unlabelled"] == ()


def test_the_pool_has_no_reply_that_quotes_a_test_text(tmp_path):
    ticket = " ".join(f"word{a}{b}" for a in "abcdefgh" for b in "abcdefgh")
    test = [*toy.rows(30, seed=1), {"id": "long", "text": ticket, "label": "login"}]
    data = toy.write_corpus(tmp_path / "data", train=toy.rows(120), test=test)
    replies = write_csv(tmp_path / "pool.csv", {"text": [f"Any news? You wrote: {ticket}", "Any news?"]})
    assert pool(read(data, unlabelled=[replies])) == ["Any news?"]


def test_the_pool_is_a_uniform_sample_whatever_the_files_and_their_order(data, tmp_path, monkeypatch):
    monkeypatch.setattr(unlabelled, "TASK_BYTES", 20_000)
    texts = [f"text number {number}" for number in range(6000)]
    whole = read(data, unlabelled=[write_csv(tmp_path / "all.csv", {"text": texts})], split__unlabelled=300)
    parts = [write_csv(tmp_path / f"{n}.csv", {"text": texts[n::3][::-1]}) for n in range(3)]
    assert pool(read(data, unlabelled=parts, split__unlabelled=300)) == pool(whole)
    assert len(set(pool(whole))) == 300
    assert 120 < sum(int(text.split()[-1]) < 3000 for text in pool(whole)) < 180
    assert whole.inputs[-1].rows == 6000


def test_corrections_match_by_id_or_else_by_text_and_the_rest_are_added(data, tmp_path, caplog):
    rows, test = toy.rows(120), toy.rows(30, seed=1)
    fixes = [
        {"id": "0-0", "text": "", "label": "by id"},
        {"id": "elsewhere", "text": rows[1]["text"].upper(), "label": "by text"},
        {"id": "0-2", "text": rows[2]["text"] + " ...", "label": "edited"},
        {"id": "0-3", "text": "an export that numbers from one anew", "label": "added"},
        {"id": "gone", "text": "", "label": "login"},
        rows[4],
        test[0] | {"label": "by id"},
        {"id": "0-5", "text": "", "label": ""},
    ]
    corpus = read(data, corrections=write_csv(tmp_path / "fixes.csv", fixes))
    labels = labels_by(corpus)
    expected = ["by id", "by text", "edited", *(row["label"] for row in rows[3:6])]
    assert [labels[row["text"]] for row in rows[:6]] == [[label] for label in expected]
    assert fixes[3]["text"] in corpus.column("train", "text")
    assert (corpus.truth("test")[0], len(labels)) == (["by id"], 151)
    assert "changed 4 labels; 1 were right already" in caplog.text
    assert "were added as new rows: row 4 (id 0-3)." in caplog.text
    assert "ignored: row 5 (id gone)." in caplog.text


def test_a_correction_labels_a_row_that_had_none_and_the_later_of_two_counts(tmp_path):
    data = write_csv(tmp_path / "data.csv", [*toy.rows(30), {"id": "new", "text": "no label yet", "label": ""}])
    fixes = [{"id": "new", "label": "login"}, {"id": "new", "label": "billing"}]
    corpus = read(data, corrections=write_csv(tmp_path / "fixes.csv", fixes))
    assert (labels_by(corpus)["no label yet"], pool(corpus)) == (["billing"], [])
    assert not [note for note in corpus.notes if note.warns]


@pytest.mark.parametrize(
    ("text", "given", "same"),
    [
        ("please help with my invoice", "please help with my password", False),
        ("refund for the broken lamp", "refund", False),
        ("我的退款发票还没有到", "我的退款发票还没有", True),
        ("the parcel that I ordered in March has still not come", "The parcel that I ordered in March has st...", True),
    ],
)
def test_an_id_counts_only_beside_the_same_text_or_its_start(text, given, same):
    assert Correction("fixes.csv", 1, "7", given, "billing").fits(text) == same


def test_an_id_that_two_texts_have_corrects_neither(tmp_path):
    data = write_csv(tmp_path / "data.csv", [row | {"id": number % 15} for number, row in enumerate(toy.rows(30))])
    with pytest.raises(DocsieveError, match="2 different texts have"):
        read(data, corrections=write_csv(tmp_path / "fixes.csv", [{"id": 3, "label": "login"}]))


def test_a_label_map_renames_and_merges_in_every_split(data, tmp_path, caplog):
    names = {"BILLING": "account", "login": "account", "typo": "shipping"}
    corpus = read(data, label_map=write_csv(tmp_path / "map.csv", {"from": list(names), "to": list(names.values())}))
    assert (corpus.labels, corpus.label_map) == (("account", "shipping"), names)
    assert set(corpus.classes("test")) == {0, 1}
    changed = sum(row["label"] != "shipping" for row in [*toy.rows(120), *toy.rows(30, seed=1)])
    assert f"changed the labels of {changed} rows" in caplog.text
    assert 'names of the label map: "typo"' in caplog.text


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"from": ["a", "b"], "to": ["b", "c"]}, "would mean two things"),
        ({"from": ["a", "A"], "to": ["b", "c"]}, "to both"),
        ({"from": ["a", "b"], "to": ["c", ""]}, "no new name"),
        ({"old": ["a"], "new": ["b"]}, "needs the columns"),
    ],
)
def test_an_unclear_label_map_is_refused(columns, cause, data, tmp_path):
    with pytest.raises(DocsieveError, match=cause):
        read(data, label_map=write_csv(tmp_path / "map.csv", columns))


def test_new_labels_change_the_key_and_not_the_key_of_the_texts(data, tmp_path):
    before = read(data)
    corrected = read(data, corrections=write_csv(tmp_path / "fixes.csv", [toy.rows(1)[0] | {"label": "billing"}]))
    merged = read(data, label_map=write_csv(tmp_path / "map.csv", {"from": ["login"], "to": ["billing"]}))
    assert len({own.key(*SPLITS) for own in (before, corrected, merged)}) == 3
    assert len({own.text_key(*SPLITS) for own in (before, corrected, merged)}) == 1


@pytest.mark.parametrize("name", [None, "notes.docx"])
def test_an_error_in_training_names_no_flag_that_only_classify_has(name, tmp_path):
    (tmp_path / "inbox").mkdir()
    if name:
        (tmp_path / "inbox" / name).write_bytes(b"PK")
    with pytest.raises(DocsieveError, match=name or "No input files") as raised:
        read(tmp_path / "inbox")
    assert "--exclude" not in str(raised.value)
    assert "--allow-empty" not in str(raised.value)
