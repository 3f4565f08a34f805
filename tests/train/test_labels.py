import pytest

import toy
from docsieve import Classifier, DocsieveError
from docsieve.corpus.layout import training_files
from docsieve.corpus.sharding import shard_corpus
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.store.location import Location


@pytest.fixture
def shard(tmp_path):
    def shard(changes=None, **splits):
        data = Location.of(toy.write_corpus(tmp_path / "data", **splits))
        settings = toy.settings("unused", **changes or {})
        return shard_corpus(LocalEngine(), Cache.at(str(tmp_path / "cache")), training_files(data), settings)

    return shard


def split_of(corpus):
    return {text: split for split in corpus.shards for text in corpus.column(split, "text")}


def test_new_rows_and_another_order_move_no_old_row(shard):
    rows = toy.rows(600)
    before = split_of(shard({"split__test": 0.1}, train=rows[:400]))
    after = split_of(shard({"split__test": 0.1}, train=sorted(rows, key=lambda row: row["label"])))
    assert before.items() <= after.items()
    assert 40 < list(after.values()).count("validation") < 80
    assert 40 < list(after.values()).count("test") < 80


def test_equal_texts_stay_in_one_split(shard):
    rows = toy.rows(200)
    splits = split_of(shard(train=rows + [{**row, "text": f" {row['text'].upper()}\n"} for row in rows]))
    assert all(splits[row["text"]] == splits[f" {row['text'].upper()}\n"] for row in rows)


def test_a_group_stays_in_one_split(shard):
    rows = [{**row, "thread": str(number % 60)} for number, row in enumerate(toy.rows(300))]
    splits = split_of(shard({"data__group_column": "thread", "split__test": 0.1}, train=rows))
    assert len({(row["thread"], splits[row["text"]]) for row in rows}) == 60
    assert len(set(splits.values())) == 3


def test_given_splits_are_kept_whole(shard):
    corpus = shard(train=toy.rows(50), dev=toy.rows(20, 1), tickets_test=toy.rows(30, 2))
    assert [corpus.rows(split) for split in ("train", "validation", "test")] == [50, 20, 30]


def test_every_class_keeps_a_training_text(shard):
    corpus = shard(train=toy.rows(200) + [{**row, "label": row["id"]} for row in toy.rows(40, seed=1)])
    assert len(corpus.labels) == 43
    assert set(corpus.classes("train")) == set(range(43))


def test_labels_that_differ_in_case_or_spaces_are_one_class_and_the_log_says_so(shard, caplog):
    rows = toy.rows(100)
    corpus = shard(train=rows + [{**row, "label": f" {row['label'].upper()}"} for row in toy.rows(20, 1)])
    assert corpus.labels == ("billing", "login", "shipping")
    assert "' BILLING'" in caplog.text


@pytest.mark.parametrize(("label", "warns"), [("login.", True), ("\uff4cogin", True), ("login++", False)])
def test_labels_that_look_like_a_slip_are_named(label, warns, shard, caplog):
    assert len(shard(train=[*toy.rows(50), {"id": "x", "text": "odd", "label": label}]).labels) == 4
    assert (f"spell them alike: [['login', '{label}']]" in caplog.text) == warns


def test_a_row_without_a_label_or_a_text_is_left_out_and_counted(shard):
    extra = [{"id": "a", "text": text, "label": label} for text, label in [("x", None), ("y", " "), (" ", "login")]]
    corpus = shard(train=toy.rows(50) + extra)
    assert corpus.left_out == {"no label": 2, "the text is blank": 1}
    assert sum(map(corpus.rows, corpus.shards)) == 50


@pytest.mark.parametrize(
    ("label", "cause"),
    [(lambda row: "same", "two classes"), (lambda row: row["id"], "every row"), (lambda row: "", "No training row")],
)
def test_a_label_column_that_cannot_be_learned_is_refused(shard, label, cause):
    with pytest.raises(DocsieveError, match=cause):
        shard(train=[{**row, "label": label(row)} for row in toy.rows(30)])


@pytest.mark.parametrize(
    ("names", "cause"), [(["all", "test"], "no training file"), (["train", "train_old"], "several candidates")]
)
def test_a_folder_whose_splits_are_unclear_is_refused(shard, names, cause):
    with pytest.raises(DocsieveError, match=cause):
        shard(**dict.fromkeys(names, toy.rows(20)))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train_data/a.csv", "test_data/a.csv"),
        ("data/train-00000-of-00001-1fd0f5a9c3.parquet", "data/test-00000-of-00001-77e0c1b2aa.parquet"),
        ("split=train/part.parquet", "split=test/part.parquet"),
        ("TrainSet.csv", "testset.csv"),
        ("news-train/cars/1", "news-test/cars/2"),
        ("train/training/test.txt", "test/training/train.txt"),
        ("train/part-0", "test/part-0"),
    ],
)
def test_test_files_never_join_the_training_split(train, test, tmp_path):
    for name in (train, test):
        Location.of(tmp_path / name).write_bytes(b"x")
    found = {split: [file.source for file in files] for split, files in training_files(Location.of(tmp_path)).items()}
    assert found == {"train": [str(tmp_path / train)], "test": [str(tmp_path / test)]}
    (tmp_path / train).rename(tmp_path / "tickets.csv")
    with pytest.raises(DocsieveError, match="no training file"):
        training_files(Location.of(tmp_path))


def test_a_class_may_be_called_training_or_test(tmp_path):
    for name in ("billing/train.txt", "test/1.txt", "training/2.txt"):
        Location.of(tmp_path / name).write_bytes(b"x")
    found = training_files(Location.of(tmp_path))
    assert {split: [file.folder for file in found[split]] for split in found} == {
        "train": ["billing", "test", "training"]
    }


def test_a_mostly_unreadable_split_is_refused_by_name(shard):
    with pytest.raises(DocsieveError, match="Most rows of the test split"):
        shard(train=toy.rows(100), test=[{**row, "text": " "} for row in toy.rows(3)])


@pytest.mark.slow
def test_iigat_warns_of_an_unknown_script_too(encoder, tmp_path, caplog):
    rows = [{"text": text, "label": text[0]} for text in ["退款 发票", "退款 付款", "密码 账户", "密码 登录"] * 9]
    data = toy.write_corpus(tmp_path / "data", train=rows)
    toy.train(data, tmp_path / "model", encoder, tmp_path / "cache", model="iigat", iigat__epochs=1)
    assert "does not know 100%" in caplog.text


@pytest.mark.slow
def test_integer_labels_come_back_and_an_unseen_one_is_a_named_error(encoder, tmp_path, caplog):
    numbers = {"billing": 10, "login": 1, "shipping": 5}
    train = sorted(({**row, "label": numbers[row["label"]]} for row in toy.rows(200)), key=lambda row: row["label"])
    test = [{"text": "courier parcel box", "label": 5}, {"text": "refund my invoice", "label": 7}]
    data = toy.write_corpus(tmp_path / "data", train=train, test=test)
    result = toy.train(data, tmp_path / "model", encoder, tmp_path / "cache")
    assert (result.test.accuracy, result.test.unseen_labels) == (0.5, ["7"])
    assert "'7'" in caplog.text
    assert [answer.label for answer in Classifier.load(tmp_path / "model").predict(row["text"] for row in test)] == [
        "5",
        "10",
    ]


@pytest.mark.slow
def test_a_file_sorted_by_label_trains_as_well_as_a_shuffled_one(encoder, tmp_path):
    rows = sorted(toy.rows(300), key=lambda row: row["label"])
    data = toy.write_corpus(tmp_path / "data", train=rows, test=toy.rows(90, seed=1))
    tuning = {"finetune__epochs": 5, "finetune__learning_rate": 0.01, "finetune__embeddings": True}
    changes = {"model": "pasig-s", "gnn__batch_size": 32, "gnn__epochs": 5, "evidence__enabled": False}
    assert toy.train(data, tmp_path / "model", encoder, tmp_path / "cache", **tuning, **changes).test.accuracy > 0.9


@pytest.mark.parametrize("kind", ["pasig", "pasig-s"])
def test_three_texts_in_an_unknown_script_train_and_get_a_warning(kind, encoder, tmp_path, caplog):
    rows = [{"text": "退", "label": "<script>"}, {"text": "款", "label": "<script>"}, {"text": "😀", "label": "a/b"}]
    data = toy.write_corpus(tmp_path / "data", train=rows)
    toy.train(data, tmp_path / "model", encoder, tmp_path / "cache", model=kind)
    assert "does not know 100%" in caplog.text
    assert Classifier.load(tmp_path / "model").predict(["退"])[0].label in ("<script>", "a/b")
    assert "<script>" not in (tmp_path / "model/report.html").read_text()
