import json

import pyarrow as pa
import pytest
from transformers import BertTokenizer

import toy
from docsieve.cli import main
from docsieve.encoder.tokens import Tokenizer
from docsieve.evaluation.inspection import findings
from docsieve.evaluation.inspection.checks import unknown_scripts
from docsieve.evaluation.inspection.findings import Rows
from docsieve.store.location import Location
from labelled import write_csv


@pytest.fixture
def inspect(encoder, cache, tmp_path, capsys):
    def run(*flags, **splits):
        data = toy.write_corpus(tmp_path / "data", **splits)
        assert main(["inspect", str(data), "--encoder", str(encoder), "--cache-dir", str(cache), *flags]) == 0
        printed = capsys.readouterr().out
        if "--json" not in flags:
            return printed
        found = json.loads(printed)
        return found | {"findings": {finding["kind"]: finding for finding in found["findings"]}}

    return run


def ids(finding):
    return {example["id"] for example in finding["examples"]}


def test_clean_data_has_no_finding_and_the_splits_are_those_of_train(inspect, model):
    found = inspect("--json", train=toy.rows(300), test=toy.rows(90, seed=1))
    assert found["findings"] == {}
    assert found["rows"] == json.loads((model / "metrics.json").read_text())["rows"]
    seconds = found["training_seconds"]
    assert list(seconds) == ["fast", "balanced", "best", "paper"]
    assert 0 < seconds["fast"] <= seconds["balanced"] <= seconds["paper"]


def test_each_planted_fault_is_found(inspect):
    rows = toy.rows(400)
    planted = [
        {"id": "conflict", "text": rows[0]["text"].upper(), "label": "other"},
        {"id": "wrong", "text": "refund invoice fee card price receipt charge", "label": "login"},
        {"id": "long", "text": "late box " * 100, "label": "shipping"},
        {"id": "chinese", "text": "退款发票", "label": "billing"},
        {"id": "arabic", "text": "مرحبا بكم", "label": " BILLING"},
        {"id": "blank", "text": "no label", "label": None},
    ]
    test = [{**rows[1], "id": "leak"}, {"id": "new", "text": "help", "label": "unheard of"}]
    found = inspect("--json", train=rows + planted, test=test)["findings"]
    assert ids(found["duplicates_across_splits"]) == {"leak"}
    assert ids(found["conflicting_labels"]) == {rows[0]["id"]}
    assert ids(found["probably_wrong_labels"]) == {"wrong"}
    assert ids(found["unknown_scripts"]) == {"chinese", "arabic"}
    assert "other (1)" in found["rare_classes"]["message"]
    assert "unheard of" in found["unseen_labels"]["message"]
    assert [found[kind]["count"] for kind in ("truncation", "left_out", "spellings", "duplicates")] == [1, 1, 1, 1]


def test_a_large_corpus_is_sampled_and_its_repeats_are_still_all_found(inspect, monkeypatch):
    monkeypatch.setattr(findings, "_SAMPLE_TEXTS", 100)
    found = inspect("--json", train=toy.rows(600), test=toy.rows(50))
    assert 40 < found["sampled"] < 120
    assert found["findings"]["duplicates_across_splits"]["count"] == 50


def test_a_wrong_list_of_labels_is_shown_as_text(inspect):
    wrong = {"id": "\x1b[2J", "text": "refund invoice fee\ncard the my", "label": ["login", "shipping"]}
    printed = inspect(train=[*toy.tagged_rows(300), wrong])
    assert "row 301 (id \\x1b[2J), labelled login, shipping: its words say billing" in printed
    assert "refund invoice fee card the my" in printed


def test_a_script_that_is_known_letter_by_letter_is_found_in_a_long_text(tmp_path):
    letters = {token: number for number, token in enumerate(["[UNK]", "[CLS]", "[SEP]", "д", "##а"])}  # noqa: RUF001
    BertTokenizer(vocab=letters, model_max_length=512).save_pretrained(tmp_path)
    table = pa.table({"id": ["x"], "source": ["a"], "row": [1], "split": ["train"], "text": ["даааа " * 900]})
    (found,) = unknown_scripts(Rows(table, [["a"]], False), Tokenizer(Location.of(tmp_path), 512), chosen=True)
    assert "Cyrillic (1)" in found.message


def test_three_rows_can_be_inspected(inspect):
    assert "under 10 training texts" in inspect(train=[{"text": text, "label": text[0]} for text in ("a", "ab", "b")])


def test_when_no_row_can_be_read_the_cause_is_named_and_not_the_label_column(tmp_path, cache, capsys):
    data = toy.write_corpus(tmp_path / "data", train=[row | {"text": " "} for row in toy.rows(9)])
    assert main(["inspect", str(data), "--cache-dir", str(cache)]) == 2
    message = capsys.readouterr().err
    assert "the text is blank (9)" in message
    assert "--label-column" not in message


def test_corrections_and_a_label_map_are_applied_as_in_train(inspect, tmp_path):
    more = write_csv(tmp_path / "more.csv", [{"id": "new", "text": "a new text", "label": "Access"}])
    names = write_csv(tmp_path / "map.csv", {"from": ["access"], "to": ["login"]})
    found = inspect("--json", "--label-map", str(names), "--corrections", str(more), train=toy.rows(60))
    assert (sorted(found["classes"]), sum(found["rows"].values())) == (["billing", "login", "shipping"], 61)
    assert found["findings"]["added_corrections"]["count"] == 1
