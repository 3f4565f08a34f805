import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import toy
from docsieve import BatchClassifier, Classifier, DocsieveError
from docsieve.cli import main
from docsieve.corpus.labels import Labelling
from docsieve.corpus.layout import training_files
from docsieve.corpus.sharding import shard_corpus
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.training.objective import summed_loss

BOTH = "refund invoice fee please parcel courier box"


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    splits = {"train": toy.tagged_rows(300), "validation": toy.tagged_rows(120, 1), "test": toy.tagged_rows(100, 2)}
    return toy.write_corpus(tmp_path_factory.mktemp("tagged"), **splits)


@pytest.fixture(scope="module")
def tagger(tagged, encoder, cache, tmp_path_factory):
    out = tmp_path_factory.mktemp("tagger")
    toy.train(tagged, out, encoder, cache, report__graph=True, report__tsne=True, report__tsne_texts=20)
    return out


def shard(file, **changes):
    cache = Cache.at(str(file.parent / "cache"))
    return shard_corpus(LocalEngine(), cache, training_files(Location.of(file)), toy.settings("unused", **changes))


def test_the_loss_is_its_equation():
    logits, labels = torch.tensor([[1.0, -2.0, 0.5], [0.3, 0.1, -1.0]]), np.array([[1, 0, 1], [0, 0, 0]], bool)
    expected = sum(
        np.log1p(np.exp(-s[y]).sum()) + np.log1p(np.exp(s[~y]).sum())
        for s, y in zip(logits.numpy(), labels, strict=True)
    )
    assert summed_loss(logits, labels).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ('["a, b", "c\\u00e9", null]', ["a, b", "cé"]),
        ("['it\\'s', \"b\"]", ["it's", "b"]),
        ("['a' 'b']", ["a", "b"]),
        ("[1.0, 20]", ["1", "20"]),
        (" [] ", []),
        ("a; A ;;b;", ["A", "b"]),
        ("[bug]", ["[bug]"]),
    ],
)
def test_a_cell_gives_the_same_labels_however_the_list_was_written(cell, labels):
    assert Labelling(True, ";").read([cell]) == [labels]


def test_a_range_in_brackets_is_one_label():
    assert not Labelling.of(["[0, 10]", "(10, 20]"], None).several
    assert not Labelling.of(["[0, 10]", "[10, 20]"], None).several
    assert Labelling().read(["[0, 10]", '["a"]', "it's"]) == [["[0, 10]"], ["a"], ["it's"]]
    assert Labelling.of(["[0, 10]", "[3]"], None).several
    assert Labelling.of(["a", '["a", "b"]'], None).several


def test_every_way_of_saving_lists_gives_the_same_corpus(tmp_path):
    rows = pd.DataFrame(toy.tagged_rows(80))
    rows.to_parquet(tmp_path / "a.parquet")
    rows.to_json(tmp_path / "b.jsonl", orient="records", lines=True)
    rows.to_csv(tmp_path / "c.csv")
    pd.read_parquet(tmp_path / "a.parquet").to_csv(tmp_path / "d.csv")
    rows.assign(label=rows["label"].str.join(" | ")).to_csv(tmp_path / "joined.csv")
    found = [shard(tmp_path / name) for name in ("a.parquet", "b.jsonl", "c.csv", "d.csv")]
    for corpus in [*found, shard(tmp_path / "joined.csv", data__label_separator="|")]:
        assert corpus.labels == ("billing", "login", "shipping")
        np.testing.assert_array_equal(corpus.classes("train"), found[0].classes("train"))
    assert found[0].classes("train").sum(axis=1).max() == 2
    with pytest.raises(DocsieveError, match=r'pass --label-separator "\|"'):
        shard(tmp_path / "joined.csv")


def test_a_real_list_of_two_numbers_is_two_labels(tmp_path):
    pq.write_table(pa.table({"text": ["a", "b", "c"], "label": [[1, 5], [1, 10], [5, 10]]}), tmp_path / "a.parquet")
    assert shard(tmp_path / "a.parquet").labels == ("1", "10", "5")


def test_objects_that_name_no_class_are_no_labels(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a", "label": [{"colour": "b"}]}\n')
    pq.write_table(pa.table({"text": ["a"], "label": [[["b"]]]}), tmp_path / "a.parquet")
    for name in ("a.jsonl", "a.parquet"):
        with pytest.raises(DocsieveError, match="Cannot tell the classes"):
            shard(tmp_path / name)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pasig", "pasig-s", "iigat"])
def test_each_network_learns_several_labels(kind, tagged, encoder, cache, tmp_path):
    tuning = {"finetune__epochs": 6, "finetune__learning_rate": 0.01, "finetune__embeddings": True}
    result = toy.train(tagged, tmp_path, encoder, cache, model=kind, **tuning)
    assert result.test.micro_f1 > 0.97
    assert result.parts["network"].micro_f1 > 0.85
    (answer,) = Classifier.load(tmp_path).predict([BOTH])
    assert sorted(answer.label) == ["billing", "shipping"]
    assert answer.confidence == sorted(answer.confidence, reverse=True)


@pytest.mark.slow
def test_a_text_gets_no_label_only_if_training_had_such_texts(tagger, encoder, cache, tmp_path):
    chatter = [{"id": "x", "text": " ".join(toy.FILLER[n % 9 : n % 9 + 3 + n // 9]), "label": []} for n in range(45)]
    toy.train(toy.write_corpus(tmp_path / "data", train=toy.tagged_rows(200) + chatter), tmp_path / "m", encoder, cache)
    assert [
        len(Classifier.load(model).predict(["please help with"])[0].label) for model in (tagger, tmp_path / "m")
    ] == [1, 0]


def test_lists_go_through_classify_export_evaluate_and_the_callable(tagger, tagged, model, tmp_path, capsys):
    out, test = str(tmp_path / "out"), str(tagged / "test.parquet")
    assert main(["classify", str(tagger), test, "--out", out, "--explain", "--precision", "0.9"]) == 0
    table = pq.read_table(tmp_path / "out/predictions")
    assert (table["label"].type, table["confidence"].type) == (pa.list_(pa.string()), pa.list_(pa.float32()))
    assert BatchClassifier(tagger)(pq.read_table(test))["prediction"].to_pylist() == table["label"].to_pylist()
    assert main(["export", out, str(tmp_path / "all.csv")]) == 0
    assert list(map(json.loads, pd.read_csv(tmp_path / "all.csv")["label"])) == table["label"].to_pylist()
    capsys.readouterr()
    assert main(["evaluate", str(tagger), test, "--against", str(tmp_path / "all.csv"), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["micro_f1"] == scores["against"]["other"]["micro_f1"] > 0.97
    assert main(["classify", str(model), test, "--out", out, "--reclassify"]) == 2
    assert "has lists of labels for each text, and this model gives one label" in capsys.readouterr().err
