import json

import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import binomtest

import toy
from docsieve import Classifier
from docsieve.cli import main
from docsieve.evaluation.comparison import compare
from docsieve.evaluation.metrics import ScoredPredictions


@pytest.fixture
def evaluate(model, corpus, capsys):
    def run(*flags, labelled=corpus):
        capsys.readouterr()
        status = main(["evaluate", str(model), str(labelled), "--json", *map(str, flags)])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


def test_the_comparison_is_mcnemars_exact_test():
    def marked(answers):
        return ScoredPredictions([["a"]] * len(answers), pa.table({"label": list(answers)}), "ab")

    found = compare(marked("a" * 15 + "b" * 5 + "a" * 80), marked("b" * 15 + "a" * 85))
    assert (found.only_ours_right, found.only_theirs_right, found.difference) == (15, 5, 0.1)
    assert found.p_value == pytest.approx(binomtest(5, 20).pvalue)
    assert found.significant
    assert 0 < found.difference_interval[0] < 0.1 < found.difference_interval[1]


def test_the_most_confident_mistakes_come_first_with_their_place(evaluate, model, tmp_path):
    rows = pd.DataFrame(toy.rows(60, seed=1)).assign(label="login")
    rows.to_csv(tmp_path / "wrong.csv", index=False)
    answers = Classifier.load(model).predict(rows["text"])
    wrong = sorted((-answer.confidence, row) for row, answer in enumerate(answers) if answer.label != "login")
    mistakes = evaluate(labelled=tmp_path / "wrong.csv")["mistakes"]
    assert [(found["row"], found["id"], found["text"]) for found in mistakes] == [
        (row + 1, rows["id"][row], rows["text"][row]) for _, row in wrong[:20]
    ]


def test_against_a_model_or_its_own_results_finds_no_difference(evaluate, model, corpus, tmp_path):
    assert main(["classify", str(model), str(corpus / "test.parquet"), "--out", str(tmp_path)]) == 0
    for other in (model, tmp_path):
        found = evaluate("--against", other)["against"]
        assert (found["difference"], found["p_value"], found["significant"]) == (0, 1, False)


def test_predictions_pair_by_id_or_else_by_order_and_never_with_the_truth_beside_them(evaluate, tmp_path):
    rows = pd.DataFrame(toy.rows(90, seed=1))
    rows["prediction"] = rows["label"].str.upper().where(rows.index >= 30, "other")
    rows.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", index=False)
    rows[["prediction"]].rename(columns={"prediction": "label"}).to_parquet(tmp_path / "in-order.parquet")
    for name in ("shuffled.csv", "in-order.parquet"):
        found = evaluate("--against", tmp_path / name)["against"]
        assert (found["other"]["accuracy"], found["significant"]) == (2 / 3, True)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["id", "label"], "no prediction for 80 of the 90"),
        (["label"], "Cannot pair the 10"),
        (["id", "text"], "is neither"),
    ],
)
def test_predictions_that_cannot_be_paired_are_refused(columns, message, evaluate, tmp_path):
    pd.DataFrame(toy.rows(10, seed=1))[columns].to_csv(tmp_path / "few.csv", index=False)
    assert message in evaluate("--against", tmp_path / "few.csv")


def test_results_pair_by_text_after_the_file_has_been_sorted(evaluate, model, tmp_path):
    rows, file = pd.DataFrame(toy.rows(60, seed=5)).drop(columns="id"), tmp_path / "rows.csv"
    rows.to_csv(file, index=False)
    assert main(["classify", str(model), str(file), "--out", str(tmp_path / "out")]) == 0
    rows.sort_values("text").to_csv(file, index=False)
    found = evaluate("--against", tmp_path / "out", labelled=file)["against"]
    assert (found["only_ours_right"], found["only_theirs_right"], found["withheld"]) == (0, 0, None)
    assert "Cannot pair" in evaluate("--against", tmp_path / "out")


def test_predictions_with_texts_pair_by_them_whatever_their_ids_say(evaluate, tmp_path):
    rows = pd.DataFrame(toy.rows(90, seed=1))
    rows[:80].sort_values("text").assign(id=rows["id"][:80].tolist()).to_csv(tmp_path / "other.csv", index=False)
    found = evaluate("--against", tmp_path / "other.csv")
    assert (found["against"]["other"]["accuracy"], found["texts"]) == (1, 80)
    assert found["left_out"] == {"the other has no answer for its text": 10}


def test_predictions_in_another_order_and_without_texts_get_no_verdict(evaluate, tmp_path):
    pd.DataFrame(toy.rows(90, seed=1)).sort_values("text")[["label"]].to_csv(tmp_path / "sorted.csv", index=False)
    found = evaluate("--against", tmp_path / "sorted.csv")["against"]
    assert "no more often than by chance" in found["withheld"]
    assert not found["significant"]


def test_predictions_with_a_class_under_another_name_get_no_verdict(evaluate, tmp_path):
    pd.DataFrame(toy.rows(90, seed=1)).replace("login", "access").to_csv(tmp_path / "renamed.csv", index=False)
    assert 'answers "access"' in evaluate("--against", tmp_path / "renamed.csv")["against"]["withheld"]


@pytest.mark.parametrize(
    ("label", "cause"), [("7", "nothing in common with those of the model"), ("login|billing", '--label-separator "|"')]
)
def test_labels_that_the_model_can_never_give_are_refused_and_not_scored(label, cause, evaluate, tmp_path):
    pd.DataFrame(toy.rows(30, seed=1)).assign(label=label).to_csv(tmp_path / "rows.csv", index=False)
    assert cause in evaluate(labelled=tmp_path / "rows.csv")


@pytest.mark.slow
def test_the_other_model_reads_its_own_columns(evaluate, encoder, cache, tmp_path):
    rows = [{"text": "help", "body": row["text"], "label": row["label"]} for row in toy.rows(210)]
    data = toy.write_corpus(tmp_path / "data", train=rows[:150], test=rows[150:])
    toy.train(data, tmp_path / "m", encoder, cache, data__text_columns=["body"])
    found = evaluate("--against", tmp_path / "m", labelled=data)
    assert found["against"]["other"]["accuracy"] > 0.9 > found["accuracy"]


@pytest.mark.parametrize("label", ["LABEL_0", "", '["billing", "login"]'])
def test_labels_of_another_naming_are_refused_and_not_beaten(label, evaluate, tmp_path):
    pd.DataFrame(toy.rows(90, seed=1)).assign(pred=label).to_csv(tmp_path / "other.csv", index=False)
    assert "mostly not those of the labelled rows" in evaluate("--against", tmp_path / "other.csv")
