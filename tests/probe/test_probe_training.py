from types import SimpleNamespace

import numpy as np
import pytest

import toy
from docsieve import Classifier
from docsieve.cascade.decision import Decision
from docsieve.cascade.mix_fitting import fit_mix
from docsieve.cascade.selection import _compare, family_for
from docsieve.config.loading import resolve
from docsieve.config.run import RunOptions
from docsieve.corpus.training_data import TrainingData
from docsieve.store.location import Location
from docsieve.workflows.train import train


def train_few(folder, encoder, cache, pool=(), settings=None, **splits):
    data = TrainingData((Location.of(toy.write_corpus(folder / "data", **splits)),))
    if pool:
        texts = toy.write_corpus(folder / "pool", texts=[{"text": row["text"]} for row in pool])
        data = TrainingData(data.labelled, unlabelled=(Location.of(texts),))
    quick = {"encoder.name": str(encoder), "report.costs": False, "report.tsne": False}
    options = RunOptions(engine="local", cache_dir=str(cache))
    return train(data, Location.of(folder / "model"), resolve(quick, settings or {}), options)


@pytest.mark.slow
def test_few_labels_are_all_learned_from_and_all_scored(encoder, cache, tmp_path):
    result = train_few(tmp_path, encoder, cache, toy.rows(200, 5), train=toy.rows(30), test=toy.rows(90, 1))
    assert result.cross_validated
    assert result.validation.texts == 30
    low, high = result.validation.accuracy_interval
    assert 0.5 < low < result.test.accuracy <= high + 0.05
    assert result.unlabelled.texts == 200
    assert result.unlabelled.on_topic > 150
    assert result.unlabelled.accuracy_with is not None
    assert Classifier.load(tmp_path / "model").predict(["refund the invoice fee"])[0].label == "billing"


def test_a_validation_file_stays_held_out(encoder, cache, tmp_path):
    settings, weights = {"evidence.enabled": False}, []
    for seed in (1, 2):
        folder = tmp_path / str(seed)
        result = train_few(folder, encoder, cache, (), settings, train=toy.rows(30), validation=toy.rows(20, seed))
        assert (result.cross_validated, result.validation.texts) == (False, 20)
        weights.append(next((folder / "model").rglob("heads.safetensors")).read_bytes())
    assert weights[0] == weights[1]


@pytest.mark.parametrize("rows", [toy.tagged_rows(60), [{"text": name, "label": name} for name in ("fee", "box")] * 2])
def test_several_labels_or_one_distinct_text_a_class_train_with_a_pool(rows, encoder, cache, tmp_path):
    train_few(tmp_path, encoder, cache, toy.rows(50, 5), train=rows)
    answers = Classifier.load(tmp_path / "model").predict([row["text"] for row in rows])
    assert np.mean([set(found.label) == set(row["label"]) for found, row in zip(answers, rows, strict=True)]) > 0.8


def corpus_of(rows, classes=2):
    sizes = {"train": rows - rows // 10, "validation": rows // 10}
    return SimpleNamespace(
        rows=sizes.get,
        labels=range(classes),
        validation_was_cut=True,
        classes=lambda split: np.zeros(sizes[split], int),
    )


@pytest.mark.parametrize(
    ("rows", "classes", "settings", "family"),
    [
        (1000, 2, {}, "probe"),
        (2000, 2, {}, None),
        (3000, 2, {}, "pasig"),
        (2000, 150, {"preset": "best", "seed": 3}, "probe"),
        (50, 2, {"gnn.depth": 3}, "pasig"),
        (50, 2, {"preset": "paper"}, "pasig"),
        (9000, 2, {"model": "probe"}, "probe"),
    ],
)
def test_the_labels_choose_the_family_unless_the_settings_do(rows, classes, settings, family):
    choice = family_for(resolve(settings), corpus_of(rows, classes))
    assert (choice and choice.name) == family


@pytest.mark.parametrize(
    ("rows", "pasig_lead", "family"), [(1100, 0, "probe"), (1100, 1, "pasig"), (2900, 0, "pasig"), (2900, -1, "probe")]
)
def test_between_the_two_a_clear_lead_wins_and_a_tie_goes_by_the_number_of_labels(rows, pasig_lead, family):
    gaps = np.random.default_rng(0).normal(1, 1, rows // 10)

    def model(own):
        whole = SimpleNamespace(held_out=np.column_stack([own, 0 * own]), decision=Decision())
        return SimpleNamespace(mixes={"exact": whole})

    assert _compare({"probe": model(gaps), "pasig": model(gaps[::-1] + pasig_lead)}, corpus_of(rows)).name == family


@pytest.mark.parametrize(("texts", "leads"), [(16, (1.3, 0)), (600, (1.3, 0)), (600, (0.3, 1.3))])
def test_the_mix_is_within_a_point_of_its_best_part(texts, leads):
    def draw(count, seed):
        labels, random = np.arange(count) % 2, np.random.default_rng(seed)
        noisy = (lead * np.eye(2)[labels] + random.normal(size=(count, 2)) for lead in leads)
        return {
            name: scale * own for name, scale, own in zip(("encoder", "words"), (0.6, 0.2), noisy, strict=True)
        }, labels

    sources, labels = draw(5000, 0)
    mixed = np.mean([fit_mix(*draw(texts, seed))(sources).argmax(axis=1) == labels for seed in range(1, 11)])
    assert mixed > max((own.argmax(axis=1) == labels).mean() for own in sources.values()) - 0.01


def test_a_probe_that_fails_on_a_handful_of_texts_is_not_replaced_by_noise():
    labels, draw = np.arange(16) % 2, np.random.default_rng(0)
    lean = 0.1 * np.eye(2)[labels]
    sources = {"encoder": draw.normal(0, 0.1, (16, 2)) - 5 * lean, "words": draw.normal(0, 0.3, (16, 2)) + lean}
    weights = fit_mix(sources, labels).weights
    assert weights["words"] == 0 < weights["encoder"]
