import json
import shutil
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import f1_score

import toy
from docsieve import Classifier, DocsieveError
from docsieve.config.run import RunOptions
from docsieve.store.location import Location
from docsieve.training import loop
from docsieve.workflows.evaluate import evaluate

both_models = pytest.mark.parametrize("kind", ["pasig", "pasig-s"])


def weights(model):
    (folder,) = model.glob("weights-*")
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def stages(cache):
    return Counter(folder.name.rpartition("-")[0] for folder in cache.glob("*-*"))


@pytest.mark.slow
@both_models
@pytest.mark.cpu
def test_replacing_the_test_texts_and_labels_changes_no_saved_weight(kind, corpus, encoder, tmp_path):
    other = [{**row, "text": f"{row['text']} zebra zebra", "label": "BILLING"} for row in toy.rows(200, seed=5)]
    other[0]["label"] = "never seen"
    changed = toy.write_corpus(tmp_path / "changed", train=toy.rows(300), test=other)
    results = [
        toy.train(data, tmp_path / name, encoder, tmp_path / f"{name}.cache", model=kind)
        for name, data in [("a", corpus), ("b", changed)]
    ]
    assert results[0].test.accuracy > 0.9 > 0.5 > results[1].test.accuracy
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    assert (tmp_path / "a/config.json").read_text() == (tmp_path / "b/config.json").read_text()


@both_models
@pytest.mark.parametrize("degree", ["in", "out"])
def test_a_document_gets_the_same_answer_alone_or_in_any_batch(kind, degree, corpus, encoder, cache, tmp_path):
    toy.train(corpus, tmp_path, encoder, cache, model=kind, graph__degree=degree, evidence__enabled=False, gnn__k1=3)
    classifier = Classifier.load(tmp_path)
    texts = [row["text"] for row in toy.rows(30, seed=9)] + ["refund", "qqq", "😀 退款", "late box " * 5000]
    alone = np.concatenate([classifier.probabilities([text]) for text in texts])
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(classifier.probabilities(texts), alone, atol=1e-5)
    np.testing.assert_allclose(classifier.probabilities(texts[::-1] * 3)[: len(texts)], alone[::-1], atol=1e-5)


def test_the_reported_test_scores_are_those_of_the_saved_model(model, corpus):
    rows = toy.rows(90, seed=1)
    truth = [row["label"] for row in rows]
    predicted = [answer.label for answer in Classifier.load(model).predict(row["text"] for row in rows)]
    reported = json.loads((model / "metrics.json").read_text())["test"]
    assert reported["accuracy"] == np.mean(np.array(truth) == predicted)
    assert reported["macro_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))
    evaluated = evaluate(Location.of(model), Location.of(corpus), {}, RunOptions()).metrics
    assert [list(cell) for cell in evaluated.confusion] == reported["confusion"]


@pytest.mark.slow
def test_a_change_rebuilds_the_stages_that_it_reaches_and_no_others(corpus, encoder, tmp_path):
    data, cache = shutil.copytree(corpus, tmp_path / "data"), tmp_path / "cache"

    def rebuilt(**changes):
        before = stages(cache)
        toy.train(data, tmp_path / "model", encoder, cache, **changes)
        return set(stages(cache) - before)

    assert "fine-tuning" in rebuilt()
    assert rebuilt() == set()
    assert rebuilt(gnn__hidden=8) == {"network"}
    assert rebuilt(evidence__cost=2) == {"ngrams", "strata"}
    assert rebuilt(finetune__learning_rate=1e-4) == {"fine-tuning", "text-vectors", "word-vectors", "network"}
    toy.write_corpus(data, test=toy.rows(50, seed=2))
    assert rebuilt() == {"corpus", "tokens", "text-vectors"}
    toy.write_corpus(data, train=[{**toy.rows(1)[0], "label": "other"}, *toy.rows(300)[1:]])
    assert rebuilt() >= {"corpus", "fine-tuning", "network", "ngrams"}


@pytest.mark.slow
def test_an_encoder_that_was_tuned_again_is_not_saved_with_the_old_network(corpus, encoder, tmp_path, monkeypatch):
    toy.train(corpus, tmp_path / "first", encoder, tmp_path / "cache")
    shutil.rmtree(next((tmp_path / "cache").glob("fine-tuning-*")))
    backward = loop.backward
    monkeypatch.setattr(loop, "backward", lambda *args, seed: backward(*args, seed=seed + 1))  # As on other hardware.
    toy.train(corpus, tmp_path / "second", encoder, tmp_path / "cache")
    assert stages(tmp_path / "cache")["network"] == 2


@pytest.mark.parametrize("epochs", [1, 5])
def test_divergence_is_named(epochs, corpus, encoder, cache, tmp_path):
    with pytest.raises(DocsieveError, match="diverged"):
        toy.train(corpus, tmp_path, encoder, cache, gnn__epochs=epochs, gnn__learning_rate=1e30)


@pytest.mark.slow
@pytest.mark.parametrize("step", [14, 35])  # In the second epoch of fine-tuning, and in the graph network's training.
@pytest.mark.cpu
def test_a_killed_run_goes_on_from_its_checkpoint_to_the_same_model(
    step, model, corpus, encoder, tmp_path, monkeypatch
):
    steps, backward = [], loop.backward

    def counted(*args, seed):
        steps.append(seed)
        if len(steps) == step:
            raise KeyboardInterrupt
        return backward(*args, seed=seed)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "backward", counted)
    with pytest.raises(KeyboardInterrupt):
        toy.train(corpus, tmp_path / "model", encoder, tmp_path / "cache")
    assert not (tmp_path / "model").exists()
    toy.train(corpus, tmp_path / "model", encoder, tmp_path / "cache")
    assert steps[step] == steps[step - 1] > 0
    assert weights(tmp_path / "model") == weights(model)


def test_training_stops_early_and_keeps_the_best_epoch(corpus, encoder, cache, tmp_path):
    changes = {"gnn__epochs": 500, "gnn__patience": 3, "gnn__learning_rate": 0.3, "evidence__enabled": False}
    result = toy.train(corpus, tmp_path, encoder, cache, **changes)
    history = result.histories["Graph network"]
    briers = [epoch["brier"] for epoch in history["epochs"]]
    assert len(briers) == history["best_epoch"] + 3 == np.argmin(briers) + 4
    assert result.validation.accuracy == pytest.approx(history["epochs"][-4]["accuracy"])


@pytest.mark.slow
def test_fine_tuning_teaches_the_encoder_the_classes(corpus, encoder, cache, tmp_path):
    changes = {"graph__enabled": False, "gnn__epochs": 60}
    frozen = toy.train(corpus, tmp_path, encoder, cache, finetune__enabled=False, **changes)
    tuning = {"finetune__epochs": 5, "finetune__learning_rate": 0.01, "finetune__embeddings": True}
    tuned = toy.train(corpus, tmp_path, encoder, cache, **tuning, **changes)
    assert tuned.test.accuracy > 0.9 > frozen.test.accuracy
