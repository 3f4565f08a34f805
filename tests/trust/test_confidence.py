import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import toy
from docsieve import BatchClassifier, Classifier, DocsieveError
from docsieve.cascade.abstention import least_certainty
from docsieve.cascade.decision import Decision
from docsieve.cascade.exits import HeldOut
from docsieve.cascade.mix_fitting import FittedMix, fit_mix
from docsieve.cli import main
from docsieve.evaluation.metrics import ScoredPredictions

ROWS = toy.hard_rows(1500, 2)
TEXTS, TRUTH = ([row[name] for row in ROWS] for name in ("text", "label"))


def fitted_values(sources, labels):
    mix = fit_mix(sources, labels)
    return *mix.weights.values(), mix.bias, mix.power


def held_out(certainty, right, copies=False):
    return HeldOut(np.empty((0, len(right))), certainty[None], right[None], np.broadcast_to(copies, len(right)))


@pytest.mark.slow
def test_the_mix_finds_the_weights_that_made_the_labels_and_ignores_a_useless_source():
    draw = np.random.default_rng(0)
    first, second = draw.normal(size=(2, 40_000, 4))
    mixed = 1.5 * first + 0.7 * second
    labels = (mixed + draw.gumbel(size=first.shape)).argmax(1)
    assert fitted_values({"network": first, "words": second}, labels) == pytest.approx((1.5, 0.7, None, 1), abs=0.1)
    assert fitted_values({"network": first, "words": -second}, labels)[1] < 0.01
    assert min(fitted_values({"network": first, "words": second}, mixed.argmin(1))[:2]) > 0
    several = mixed - 1 + draw.logistic(size=first.shape) > 0
    assert fitted_values({"network": first, "words": second}, several) == pytest.approx((1.5, 0.7, -1, 1), abs=0.1)


def test_the_mix_finds_the_bend_that_made_the_labels():
    draw = np.random.default_rng(0)
    logits = draw.normal(size=(20_000, 5))
    gaps = 4 * (logits.max(axis=1, keepdims=True) - logits)
    labels = (-(np.sqrt(1 + gaps) - 1) / 0.5 + draw.gumbel(size=gaps.shape)).argmax(1)
    assert fitted_values({"words": logits}, labels)[::2] == pytest.approx((4, 0.5), rel=0.1)


def test_a_confidence_is_the_chance_of_being_right_whichever_classes_take_the_mistakes():
    draw = np.random.default_rng(0)
    logits = draw.normal(size=(8000, 20))
    chances, ranked = Decision().certainty(4 * logits), np.argsort(-logits)
    labels = np.where(draw.random(8000) < chances, ranked[:, 0], ranked[:, 5])
    found = Decision().certainty(fit_mix({"words": logits}, labels)({"words": logits}))
    assert np.abs(found - chances).mean() < 0.02


def test_a_validation_texts_own_label_does_not_reach_its_held_out_logits():
    draw = np.random.default_rng(0)
    sources, labels = {"network": draw.normal(size=(40, 3))}, draw.integers(3, size=40)
    before, after = (
        FittedMix.fit(sources, labels),
        FittedMix.fit(sources, np.r_[sources["network"][0].argmin(), labels[1:]]),
    )
    assert before.mix != after.mix
    np.testing.assert_array_equal(before.held_out[0], after.held_out[0])


def test_the_calibration_error_is_the_mean_gap_within_bins():
    confidences = [0.99, 0.97, 0.5, 0.52]
    answers = pa.table({"label": ["a"] * 4, "confidence": confidences, "certainty": confidences})
    found = ScoredPredictions([["a"], ["b"], ["A "], ["a"]], answers, ["a", "b"]).metrics().calibration
    assert found.error == pytest.approx((0.48 + 0.49) / 2)
    assert found.coverage == [(0.25, 1), (0.5, 0.5), (0.75, 2 / 3), (1, 0.75)]


def test_scores_of_several_labels_are_scikit_learns():
    draw = random.Random(0)
    truth, given = ([draw.sample("abcde", draw.randint(0, 3)) for _ in range(200)] for _ in range(2))
    found = ScoredPredictions(truth, pa.table({"label": given}), "abcd").metrics()
    binary = MultiLabelBinarizer().fit(truth).transform
    assert [found.micro_f1, found.macro_f1] == pytest.approx(
        [f1_score(binary(truth), binary(given), average=how) for how in ("micro", "macro")]
    )
    assert found.accuracy == np.mean([set(one) == set(other) for one, other in zip(truth, given, strict=True)])
    assert found.unseen_labels == ["e"]


def test_a_models_confidences_are_calibrated_on_test(cascade_model):
    parts = json.loads((cascade_model / "metrics.json").read_text())["parts"]
    assert parts["exact"]["accuracy"] < 0.9
    assert max(parts[name]["calibration_error"] for name in ("exact", "default")) < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("overconfidence", [1, 1.5])
def test_the_threshold_from_a_small_validation_set_holds_on_fresh_texts(overconfidence):
    draw = np.random.default_rng(0)
    fresh, found = 1 - draw.beta(0.5, 2.5, 100_000) / overconfidence, []
    for _ in range(20):
        certainty = draw.choice(fresh, 500)
        right = draw.random(500) > (1 - certainty) * overconfidence
        answered = fresh >= least_certainty(held_out(certainty, right), None, 0.95)
        found.append((1 - (1 - fresh[answered]).mean() * overconfidence, answered.mean()))
    precision, coverage = np.mean(found, axis=0)
    best = (np.cumsum(np.sort(1 - fresh) * overconfidence) / np.arange(1, len(fresh) + 1) <= 0.05).mean()
    assert precision >= 0.95
    assert coverage > best - 0.1


@pytest.mark.slow
def test_a_precision_that_sure_mistakes_rule_out_is_refused():
    draw = np.random.default_rng(0)
    certainty = 1 - draw.beta(0.3, 3, 5000)
    right = (draw.random(5000) < certainty) & (np.argsort(np.argsort(-certainty)) % 30 > 0)
    with pytest.raises(DocsieveError, match=r"most that they support is 0\.96"):
        least_certainty(held_out(certainty, right), None, 0.99)


@pytest.mark.slow
def test_the_threshold_holds_on_texts_that_are_not_near_copies():
    draw = np.random.default_rng(0)
    certainty, copies = 1 - draw.beta(0.5, 4, 4000), np.arange(4000) % 2 == 0
    right = copies | (draw.random(4000) > 2 * (1 - certainty))
    naive, careful = (least_certainty(held_out(certainty, right, own), None, 0.95) for own in (False, copies))
    assert right[~copies & (certainty >= naive)].mean() < 0.92
    assert right[~copies & (certainty >= careful)].mean() == pytest.approx(0.955, abs=0.01)


@pytest.mark.parametrize("exact", [False, True])
def test_what_is_answered_is_as_precise_as_asked(exact, cascade_model):
    answers = Classifier.load(cascade_model, precision=0.95, exact=exact).predict(TEXTS)
    right = [answer.label == label for answer, label in zip(answers, TRUTH, strict=True) if not answer.abstained]
    assert 0.3 < len(right) / len(TEXTS) < 0.9
    assert np.mean(right) > 0.935


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--precision", "0.999"],
            "900 validation texts cannot support --precision 0.999. The most that they support is 0.9",
        ),
        (["--precision", "95"], "precision cannot be 95"),
        (["--budget", "-1"], "budget cannot be -1"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_anything_is_written(
    flags, message, cascade_model, hard_corpus, tmp_path, capsys
):
    assert main(["classify", str(cascade_model), str(hard_corpus), "--out", str(tmp_path / "out"), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_format_1_model_explains_itself_and_says_why_it_cannot_abstain():
    stored = Path(__file__).parents[1] / "stored/format-1/pasig"
    assert Classifier.load(stored, explain=True).predict(["please refund it"])[0].words[0] == "refund"
    with pytest.raises(DocsieveError, match="format 1"):
        Classifier.load(stored, precision=0.9)


def test_explain_needs_the_ngrams(corpus, encoder, cache, tmp_path):
    toy.train(corpus, tmp_path, encoder, cache, evidence__enabled=False)
    with pytest.raises(DocsieveError, match=r"evidence\.enabled"):
        Classifier.load(tmp_path, explain=True)


def test_removing_the_given_words_costs_far_more_confidence_than_removing_others(cascade_model):
    classifier, draw = Classifier.load(cascade_model, explain=True), random.Random(0)
    texts = [text for text in TEXTS if len(text.split()) >= 20][:200]
    answers = classifier.predict(texts)
    columns = [classifier.labels.index(answer.label) for answer in answers]

    def drop(removed):
        left = [
            " ".join(word for word in text.split() if word not in own) for text, own in zip(texts, removed, strict=True)
        ]
        return np.mean([answer.confidence for answer in answers] - classifier.probabilities(left)[range(200), columns])

    others = [
        draw.sample(sorted(set(text.split())), len(answer.words)) for text, answer in zip(texts, answers, strict=True)
    ]
    assert drop([answer.words for answer in answers]) > max(0.4, 4 * drop(others))


@pytest.mark.slow
def test_abstentions_and_words_reach_the_summary_the_export_and_the_callable(cascade_model, hard_corpus, tmp_path):
    out, asked = str(tmp_path / "out"), {"precision": 0.95, "explain": True}
    assert (
        main(
            [
                "classify",
                str(cascade_model),
                str(hard_corpus / "test.parquet"),
                "--out",
                out,
                "--precision",
                "95%",
                "--explain",
            ]
        )
        == 0
    )
    expected = Classifier.load(cascade_model, **asked).predict(TEXTS)
    assert json.loads((tmp_path / "out/summary.json").read_text())["abstained"] == sum(
        answer.abstained for answer in expected
    )
    assert [main(["export", out, str(tmp_path / name)]) for name in ("all.csv", "all.jsonl")] == [0, 0]
    for table in (
        pd.read_csv(tmp_path / "all.csv", converters={"words": json.loads}),
        pd.read_json(tmp_path / "all.jsonl", lines=True),
        BatchClassifier(cascade_model, **asked)(pd.DataFrame({"text": TEXTS})),
    ):
        assert table["abstained"].tolist() == [answer.abstained for answer in expected]
        assert list(map(list, table["words"])) == [answer.words for answer in expected]
