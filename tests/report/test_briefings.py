"""The sentences that open each page."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from docsieve.cascade.exits import Cascade, HeldOut, Point
from docsieve.classifier.policy import Policy
from docsieve.encoder.choice import ChoiceRecord, Trial
from docsieve.evaluation.comparison import Comparison
from docsieve.models.probe.record import PoolRecord
from docsieve.report.charts import Axis
from docsieve.report.promotion import with_promotion
from docsieve.report.run_page import Speedup, render_run_page
from pages import model_page, result, said, summary

FORMAT_1 = Path(__file__).parents[1] / "stored/format-1"
EVEN = {(label, label): 300 for label in "abc"} | {("a", "b"): 2}
MIXED_UP = {("a", "a"): 600, ("b", "b"): 180, ("c", "c"): 40, ("c", "b"): 60, ("b", "c"): 20}


def test_a_models_page_names_the_weak_class_and_what_to_do():
    page = model_page(result(MIXED_UP))
    assert "On 900 test texts the model was right 91% of the time. On new texts like them, expect 89% to 93%." in said(
        page, "right"
    )
    assert "On the 94% that it was surest of, it was right 97% of the time." in said(page, "right")
    assert "weakest on c and b. It found 40% of the 100 test texts of c." in said(page, "weak")
    assert "mix up b and c: 80 times" in said(page, "weak")
    assert all(step in said(page, "next") for step in ("--label-map", "docsieve suggest", "--precision 0.95"))


def test_a_good_model_gets_no_false_alarm_and_is_not_called_perfect():
    page = model_page(result(EVEN))
    assert "right over 99% of the time" in said(page, "right") and "No class is clearly weaker" in said(page, "weak")
    assert said(page, "next").startswith("If that is right often enough")


def test_a_few_texts_earn_no_verdict():
    page = model_page(result({("a", "a"): 9, ("b", "b"): 8, ("b", "a"): 2, ("c", "a"): 1}))
    assert "No class is clearly weaker than the others. One class has too few texts to judge." in said(page, "weak")
    assert said(page, "next").startswith("Label a few hundred new texts")


def test_a_model_without_test_texts_or_any_scores_says_so():
    assert "a little optimistic" in said(model_page(result(EVEN, test=None)), "right")
    assert "not known" in said(model_page(result(EVEN, test=None, validation=None, parts={})), "right")


def test_cross_validated_scores_are_called_so():
    page = model_page(result(EVEN, test=None, cross_validated=True))
    assert "On 902 cross-validated texts" in said(page, "right")
    assert "on 5,500 labelled texts, with cross-validation" in page  # It learns from the validation rows too.


def test_the_page_gives_the_encoders_that_were_tried_and_why_one_won():
    trials = [Trial("small", 1, 0.812, "chosen"), Trial("large", 7.5, None, "too slow")]
    page = model_page(result(EVEN, encoder=ChoiceRecord("small", None, "128 tokens", "It is enough.", trials, [])))
    assert said(page, "encoder") == "The encoder is small, on 128 tokens. It is enough."
    assert "81.2%" in page and "too slow" in page and page.count('class="trials"') == 1


def test_the_page_gives_the_score_with_and_without_unlabelled_texts():
    page = model_page(result(EVEN, unlabelled=PoolRecord(5000, 4000, 0.7, 0.75, kept=True)))
    assert "75.0% with them and 70.0% without" in said(page, "unlabelled")


def test_a_models_page_says_what_changed_and_claims_no_win():
    good, poor = result(EVEN | {("d", "d"): 5}, "a" * 16), result(MIXED_UP)
    worse, better = model_page(poor, previous=good), model_page(good, previous=poor)
    assert "No longer scored: d." in said(worse, "changed") and "rollback" in said(worse, "next")
    assert "right 91% of the time, on 900 test texts. Only a comparison on the same texts" in said(better, "changed")
    assert "first time: d." in said(better, "changed") and "rollback" not in said(better, "next")
    assert "Nothing has changed" in said(model_page(poor, previous=poor), "changed")


def test_a_promotion_replaces_what_the_page_said_of_the_last_model_in_its_own_folder():
    ours = result(MIXED_UP)
    page = model_page(ours, previous=result(EVEN, "a" * 16))
    new, live = SimpleNamespace(labels=("a", r"\1<b>")), SimpleNamespace(labels=("a", "b"), model_id="c" * 16)
    comparison = Comparison(ours.test, 9, 8, 0.001, (-0.01, 0.01), 1, significant=False)
    page = with_promotion(page.encode(), new, live, ours.test, comparison, ["a"]).decode()
    assert said(page, "changed").endswith(
        r"The difference may be chance. New classes: \1<b>. Merged, renamed or dropped: b. "
        "It finds far fewer of the texts of a than that model did."
    )
    assert "rollback" not in said(page, "next") and "a" * 16 not in page


def test_a_night_with_a_larger_budget_says_what_that_costs():
    right = np.arange(100) < np.array([[73], [90], [90]])  # At the exit, and twice after the whole model.
    held_out, careful = HeldOut(np.zeros((1, 100)), np.ones((3, 100)), right), Point(1, 0, 0, 1)
    cascade = Cascade(("an exit",), curve=(careful,))
    usual, fastest = (
        Speedup.of(Policy(cascade, budget, cascade.within(budget), None, False, held_out, None), 0.3)
        for budget in (0.3, 100)
    )
    page = render_run_page(summary(1, {"a": 100}), [], asdict(result(MIXED_UP)), fastest)
    assert usual is None and "--budget 100, which lowers the figure by about 17 points." in said(page, "right")


def test_a_nights_page_says_what_changed_since_the_last_one():
    earlier = [asdict(summary(1, {"a": 500, "b": 500}, model="a" * 16)), {"damaged": True}, asdict(summary(3, {}))]
    page = render_run_page(summary(4, {"a": 400, "b": 1000, "c": 600}, alert=True), earlier, asdict(result(MIXED_UP)))
    assert "right 91% of the time. This run's texts are unlike those" in said(page, "right")
    assert "weakest on c" in said(page, "weak") and "Texts are shorter." in said(page, "next")
    assert "On 1 March there were 1,000 rows" in said(page, "changed") and "replaced" in said(page, "changed")
    assert "against 2,000 now. Sure answers stayed at 80%." in said(page, "changed")
    assert "a, from 50% of the texts to 20%" in said(page, "changed")
    assert (page.count("<polyline"), page.count('class="ring"')) == (4, 4)


def test_a_quiet_night_asks_for_nothing_and_borrows_no_other_models_score():
    other = asdict(result(MIXED_UP, "a" * 16))
    page = render_run_page(summary(2, {"a": 55, "b": 45}), [asdict(summary(1, {"a": 45, "b": 55}))], other)
    assert "No label's share has clearly changed" in said(page, "changed") and said(page, "next") == "Nothing."
    assert "91%" not in page


def test_a_night_in_which_no_text_got_any_label_has_a_page():
    night = summary(1, {"a": 5})
    assert "Of 5 new rows" in said(render_run_page(replace(night, judged=replace(night.judged, labels={}))), "done")


def test_the_first_formats_summaries_and_metrics_are_read():
    night, metrics = (json.loads((FORMAT_1 / name).read_text()) for name in ("out/summary.json", "pasig/metrics.json"))
    page = render_run_page(summary(1, {"login": 9}, model=metrics["model_id"]), [night], metrics)
    assert "On 11 test texts" in said(page, "right") and "On 4 January there were 3 rows" in said(page, "changed")


@pytest.mark.parametrize("values", [[0], [1, 1], [-2, 0], [0.001, 0.003], [3, 2_500_000], [1e-5, 1e30]])
def test_an_axis_holds_its_values_and_its_ticks_differ(values):
    axes = [Axis.over("", values, unit) for unit in ("", "%", "#")]
    for axis in axes + ([Axis.logarithmic("", values)] if min(values) > 0 else []):
        assert all(-1e-6 <= axis.place(value) <= 1 + 1e-6 for value in values)
        assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 7
