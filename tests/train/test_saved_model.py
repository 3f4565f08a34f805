import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import toy
from docsieve import BatchClassifier, Classifier, DocsieveError
from docsieve.store.location import Location

TEXTS = ["refund the invoice", "reset my password"]


@pytest.mark.slow
def test_a_model_needs_nothing_outside_its_folder_and_holds_no_pickle_or_text(corpus, encoder, tmp_path):
    mine = shutil.copytree(encoder, tmp_path / "encoder")
    toy.train(corpus, tmp_path / "model", mine, tmp_path / "cache")
    shutil.rmtree(mine)
    shutil.rmtree(tmp_path / "cache")
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    assert [answer.label for answer in Classifier.load(moved).predict(TEXTS)] == ["billing", "login"]
    files = [file for file in moved.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".json", ".html", ".safetensors", ".parquet"}
    content = "".join(
        str(pd.read_parquet(f).values.tolist() if f.suffix == ".parquet" else f.read_bytes()) for f in files
    )
    assert not any(row["text"] in content for row in toy.rows(300))


def test_a_folder_that_is_not_a_model_is_never_replaced(corpus, encoder, cache, tmp_path):
    mine = shutil.copytree(encoder, tmp_path / "mine")  # It has a config.json too.
    for out in (mine, mine / "config.json", tmp_path):
        with pytest.raises(DocsieveError, match="--out"):
            toy.train(corpus, out, encoder, cache)
    assert (mine / "config.json").read_bytes() == (encoder / "config.json").read_bytes()


@pytest.mark.slow
def test_a_failed_save_leaves_no_model_or_the_old_one(model, corpus, encoder, cache, tmp_path, monkeypatch):
    old, write = shutil.copytree(model, tmp_path / "old"), Location.write_json
    (old / "notes.txt").write_text("mine")

    def full_disk(file, value):
        if file.name == "config.json":
            raise OSError("No space left on device")
        write(file, value)

    with monkeypatch.context() as patch:
        patch.setattr(Location, "write_json", full_disk)
        for out in (old, tmp_path / "new"):
            with pytest.raises(OSError, match="No space"):
                toy.train(corpus, out, encoder, cache, gnn__hidden=8)
    assert list(tmp_path.iterdir()) == [old]
    assert Classifier.load(old).predict(TEXTS) == Classifier.load(model).predict(TEXTS)
    assert (old / "metrics.json").read_text() == (model / "metrics.json").read_text()

    toy.train(corpus, old, encoder, cache, gnn__hidden=8)
    assert Classifier.load(old).manifest.settings["gnn"]["hidden"] == 8
    assert len(list(old.glob("weights-*"))) == 2
    assert (old / "notes.txt").read_text() == "mine"


def test_a_missing_damaged_or_newer_model_gets_its_cause(model, tmp_path):
    with pytest.raises(DocsieveError, match="no model at"):
        Classifier.load(tmp_path)
    copy = shutil.copytree(model, tmp_path / "copy")
    next(copy.rglob("network.safetensors")).write_bytes(b"cut short")
    with pytest.raises(DocsieveError, match=r"network\.safetensors is missing or damaged"):
        Classifier.load(copy)
    (copy / "config.json").write_text(json.dumps({"docsieve_format": 99}))
    with pytest.raises(DocsieveError, match="newer"):
        Classifier.load(copy)


def test_predict_takes_any_column_of_texts_and_refuses_the_rest(model):
    classifier = Classifier.load(model)
    for texts in (
        tuple(TEXTS),
        iter(TEXTS),
        np.array(TEXTS),
        pd.Series(TEXTS, index=[5, 2]),
        pa.chunked_array([TEXTS]),
    ):
        assert classifier.predict(texts) == classifier.predict(TEXTS)
    assert classifier.predict([]) == []
    assert classifier.predict(["refund invoice \ud83d\0"])[0].label == "billing"
    for wrong in ("one text", ["fine", None], ["fine", " "], [float("nan")], pd.DataFrame({"text": TEXTS})):
        with pytest.raises(DocsieveError):
            classifier.predict(wrong)


@pytest.mark.parametrize("form", [pa.table, pd.DataFrame, lambda batch: {k: np.array(v) for k, v in batch.items()}])
def test_the_batch_callable_keeps_every_row_and_column(form, model):
    batch = form({"label": ["a", "b", "c", "d"], "Text": [TEXTS[0], None, " \u200b", TEXTS[1]]})
    found = BatchClassifier(model)(batch)
    assert type(found) is type(batch)
    table = pa.table(found)
    assert table.column_names == ["label", "Text", "prediction", "confidence"]
    assert table["label"].to_pylist() == ["a", "b", "c", "d"]
    assert table["prediction"].to_pylist() == ["billing", None, None, "login"]


EDITS = {
    "labels": lambda config: config["labels"].reverse(),
    "decision": lambda config: config.setdefault("decision", {}).update(threshold=0.5),
    "mix": lambda config: config["mix"].update(power=0.9) if "mix" in config else config["fusion"].__setitem__(0, 9),
    "tokens": lambda config: config.get("sources", config["settings"])["encoder"].update(max_tokens=5),
    "columns": lambda config: config.get("columns", config["settings"]["data"]).update(text_columns=["subject"]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_config_whose_answers_were_edited_is_refused(edit, model, tmp_path):
    EDITS[edit](config := json.loads((model / "config.json").read_text()))
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(DocsieveError, match="has been edited"):
        Classifier.load(tmp_path)


@pytest.mark.parametrize("edit", EDITS)
def test_an_older_model_that_was_edited_loses_its_id(edit, tmp_path):
    copy = shutil.copytree(Path(__file__).parents[1] / "stored/format-3/pasig", tmp_path / "model")
    EDITS[edit](config := json.loads((copy / "config.json").read_text()))
    (copy / "config.json").write_text(json.dumps(config))
    assert Classifier.load(copy).manifest.model_id != config["model_id"]


@pytest.mark.cpu
def test_the_id_covers_nothing_that_leaves_the_answers_alone(model, corpus, encoder, cache, tmp_path):
    elsewhere = shutil.copytree(encoder, tmp_path / "moved" / encoder.name)
    result = toy.train(corpus, tmp_path / "model", elsewhere, cache, iigat__depth=9, gnn__k2=7, gnn__patience=31)
    assert result.model_id == Classifier.load(model).manifest.model_id
    config = json.loads((tmp_path / "model/config.json").read_text())
    (tmp_path / "model/config.json").write_text(json.dumps(config | {"settings": {"renamed": "since"}}))
    assert Classifier.load(tmp_path / "model").predict(TEXTS) == Classifier.load(model).predict(TEXTS)


def test_top_gives_the_most_probable_labels_in_order(model):
    classifier = Classifier.load(model, top=2)
    probabilities, (found, _) = classifier.probabilities(TEXTS)[0], classifier.predict(TEXTS)
    best = np.argsort(-probabilities)[:2]
    assert found.top_labels == [classifier.labels[number] for number in best]
    assert found.top_confidences == pytest.approx(probabilities[best])
    assert BatchClassifier(model, top=2)(pa.table({"text": TEXTS}))["top_labels"][0].as_py() == found.top_labels


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_a_slice_of_a_column_gets_the_answers_of_its_texts(kind, model):
    column = pa.array(["late parcel " * 50, *TEXTS], kind)
    assert Classifier.load(model).classify(column[1:])["label"].to_pylist() == ["billing", "login"]
    batch = pa.record_batch({"text": column})[1:]
    assert BatchClassifier(model)(batch)["prediction"].to_pylist() == ["billing", "login"]
