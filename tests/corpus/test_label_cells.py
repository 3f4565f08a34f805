import json
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toy
from docsieve import DocsieveError
from docsieve.corpus.classes import check_no_artefacts
from docsieve.corpus.labels import Labelling
from docsieve.corpus.splits import SPLITS
from labelled import labels_by, read, write_csv

ROWS = toy.rows(27)
CLASSES = ["billing", "login", "shipping"]
EXPECTED = {row["text"]: [row["label"]] for row in ROWS}
BY_POSITION = {row["text"]: [str(CLASSES.index(row["label"]))] for row in ROWS}


def relabelled(spell, rows=ROWS):
    return [row | {"label": spell(row["label"])} for row in rows]


def one_hot(label):
    return [int(label == name) for name in CLASSES]


def write_jsonl(file, rows):
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return file


def annotation(*choices, **fields):
    comment = {"from_name": "note", "type": "textarea", "value": {"text": ["unsure"]}}
    return {"result": [{"from_name": "topic", "type": "choices", "value": {"choices": choices}}, comment], **fields}


@pytest.mark.parametrize(
    "spell",
    [
        one_hot,
        lambda label: json.dumps([bool(flag) for flag in one_hot(label)]),
        lambda label: str([bool(flag) for flag in one_hot(label)]),
        lambda label: str(list(np.array(one_hot(label), float))),
        lambda label: str(list(np.array(one_hot(label), bool))),
        lambda label: str(tuple(one_hot(label))),
        lambda label: f"[{' '.join(f'{flag}.' for flag in one_hot(label))}]",
    ],
)
@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_one_hot_vectors_are_classes_by_position(spell, write, tmp_path):
    corpus = read(write(tmp_path / f"a.{write.__name__.removeprefix('write_')}", relabelled(spell)))
    assert (labels_by(corpus), corpus.labelling.several) == (BY_POSITION, False)


def test_multi_hot_vectors_are_several_classes_or_none(tmp_path):
    more = [{"text": "both", "label": [1, 1, 0]}, {"text": "neither", "label": [0, 0, 0]}]
    corpus = read(write_jsonl(tmp_path / "a.jsonl", relabelled(one_hot) + more))
    assert labels_by(corpus) == BY_POSITION | {"both": ["0", "1"], "neither": []}


def test_label_studios_choices_beside_plain_names_are_the_same_classes(tmp_path):
    both = {"text": "both", "label": json.dumps({"choices": ["billing", "login"]})}
    corpus = read(write_csv(tmp_path / "a.csv", [*ROWS, both]))
    assert labels_by(corpus) == EXPECTED | {"both": ["billing", "login"]}


@pytest.mark.parametrize(
    ("value", "labels"),
    [
        ([annotation("a")], ["a"]),
        ([annotation("a"), annotation("b", "c"), annotation("c", "b"), annotation("d")], ["b", "c"]),
        ([annotation("a"), annotation("b"), annotation("c", was_cancelled=True)], ["b"]),
        ([{"result": []}], None),
        ([{"taxonomy": [["account", "login"]]}], ["account/login"]),
        ({"a": 1.0, "b": 0.0, "name": 1.0}, ["a", "name"]),
        ({"a": "0", "b": "0"}, []),
        ({"a": "x", "b": None}, ["a"]),
        ({"a": None, "b": None}, None),
        ({"a": -1, "b": -1}, None),
        ([{"value": "a", "status": "submitted"}, {"value": "b", "status": "discarded"}], ["a"]),
        ([{"value": "a"}, {"value": "b"}, {"value": "a"}], ["a"]),
        ([{"value": ["a", "b"]}], ["a", "b"]),
        ([{"label": "a", "score": 0.4}, {"label": "b", "score": 0.35}], ["a"]),
        ([{"id": 4, "name": "a"}, {"id": 1, "name": "b"}], ["a", "b"]),
        ({"displayName": "a"}, ["a"]),
        ({"id": 1, "name": "yes"}, ["yes"]),
        ({"choices": "No"}, ["No"]),
        ({"classifications": [{"name": "topic", "radio_answer": {"name": "a", "value": "a_"}}]}, ["a"]),
    ],
)
@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_the_objects_of_labelling_tools_give_their_answers(value, labels, spell):
    assert Labelling(several=True).labels(spell(value)) == labels


@pytest.mark.parametrize("brackets", ["[]", "{}"])
def test_lists_without_quotes_are_lists_when_they_share_items(brackets):
    cells = [brackets[0] + items + brackets[1] for items in ("a, b", "a", "c,b", "")]
    assert Labelling.of(cells, None).read(cells) == [["a", "b"], ["a"], ["c", "b"], []]
    assert Labelling.of(["[bug]", "[idea, new]"], None).read(["[idea, new]"]) == [["[idea, new]"]]


def test_columns_of_zeros_and_ones_are_labels_named_by_column_and_others_are_refused(tmp_path):
    rows = [row | dict(zip(CLASSES, one_hot(row["label"]), strict=True)) for row in ROWS]
    file = write_csv(tmp_path / "a.csv", [*rows, rows[0] | {"text": "all"} | dict.fromkeys(CLASSES, 1)])
    assert labels_by(read(file, data__label_column=CLASSES)) == EXPECTED | {"all": CLASSES}
    with pytest.raises(DocsieveError, match="only if each holds 0 or 1"):
        read(file, data__label_column=["label", "login"])


def test_what_an_annotator_turned_down_in_prodigy_is_left_out_and_counted(tmp_path):
    rows = [row | {"answer": "accept"} for row in ROWS]
    rows += [row | {"label": "wrong", "answer": answer} for row in toy.rows(3, 1) for answer in ("reject", "ignore")]
    corpus = read(write_jsonl(tmp_path / "a.jsonl", rows))
    assert (labels_by(corpus), corpus.left_out) == (EXPECTED, {"the annotator rejected or ignored it": 6})
    assert read(tmp_path / "a.jsonl", data__label_column="answer").labels == ("accept", "ignore", "reject")


def test_a_label_in_a_folders_name_is_part_of_the_cache_key(tmp_path):
    for name in CLASSES:
        write_csv(
            tmp_path / f"data/x/label={name}/a.csv", [{"text": text} for text in EXPECTED if name in EXPECTED[text]]
        )
    assert labels_by(read(tmp_path / "data")) == EXPECTED
    (tmp_path / "data/x/label=login").rename(tmp_path / "data/x/label=logon")
    assert read(tmp_path / "data").labels == ("billing", "logon", "shipping")


def test_a_task_that_nobody_annotated_is_unlabelled(tmp_path):
    rows = relabelled(lambda label: json.dumps([annotation(label)]))
    more = [{"text": "later", "label": "[]"}, {"text": "never", "label": "\\N"}]
    corpus = read(write_csv(tmp_path / "a.csv", rows + more))
    assert (labels_by(corpus), corpus.left_out) == (EXPECTED, {"no label": 2})
    assert sorted(corpus.column("unlabelled", "text")) == ["later", "never"]


def test_a_float_is_the_class_of_its_whole_number(tmp_path):
    numbers = relabelled(lambda label: str(CLASSES.index(label)))
    floats = relabelled(lambda label: f"{label}.0", numbers)
    assert labels_by(read(write_csv(tmp_path / "mixed.csv", floats[:20] + numbers[20:]))) == BY_POSITION
    write_csv(tmp_path / "data/train.csv", floats[:20])
    corpus = read(write_csv(tmp_path / "data/test.csv", numbers[20:]).parent)
    assert corpus.classes("test").tolist() == [int(row["label"]) for row in numbers[20:]]


def test_versions_that_are_equal_as_numbers_stay_apart(tmp_path):
    versions = dict(zip(CLASSES, ["1.0", "1.1", "1.10"], strict=True))
    assert read(write_csv(tmp_path / "a.csv", relabelled(versions.get))).labels == ("1.0", "1.1", "1.10")


@pytest.mark.parametrize("label", [None, "", "-1"])
def test_a_test_file_without_labels_is_no_test_split(label, tmp_path, caplog):
    write_csv(tmp_path / "data/train.csv", ROWS)
    test = pd.DataFrame(toy.rows(9, seed=1)).assign(label=label).dropna(axis="columns")
    write_csv(tmp_path / "data/sample_submission.csv", test[["id"]].assign(label="login"))
    corpus = read(write_csv(tmp_path / "data/test.csv", test).parent)
    assert (labels_by(corpus), corpus.rows("test"), corpus.rows("unlabelled")) == (EXPECTED, 0, 0)
    assert "test.csv has no labels, so it is no test split" in caplog.text


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (['{"choices": ["a"', '"b"]}', "a"], "pieces of a list or an object"),
        (["Row(name='a')", "Row(name='b')"], "pieces of a list or an object"),
        (["b'a'", "b'b'"], "pieces of a list or an object"),
        (["frozenset({'a'})", "frozenset({'b'})"], "pieces of a list or an object"),
        (["(3,[0],[1.0])", "(3,[1],[1.0])"], "vectors or pieces of them"),
        (["1 0 0", "0 1 0", "0 0 1"], "vectors or pieces of them"),
        (["[0.1, 0.9]", "[0.8, 0.2]"], "vectors of scores"),
        (["[1, -1, -1]", "[-1, 1, -1]"], "vectors of scores"),
        (["[0, 1, 0]", "[0, 0, 0, 1]"], "different lengths"),
        (["a", "b", "a#b"], '--label-separator "#"'),
        (["a;b", "b;c", "a;c"], '--label-separator ";"'),
        (["a", "b", "c", "a b", "b c", "a c"], '--label-separator " "'),
        (['[[0, 4, "PERSON"]]', "[]"], "spans of a text"),
        (['[{"start": 0, "end": 4, "labels": ["PERSON"]}]'], "spans of a text"),
        (['{"topic": "a secret", "mood": "b"}'], "only if each holds 0 or 1"),
    ],
)
def test_classes_that_are_artefacts_of_the_format_are_refused_with_the_cause(cells, cause, tmp_path):
    rows = [row | {"label": cells[number % len(cells)]} for number, row in enumerate(ROWS)]
    with pytest.raises(DocsieveError, match=cause) as refusal:
        read(write_csv(tmp_path / "a.csv", rows))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "names",
    [
        ["billing|refund", "billing|invoice", "login|reset", "billing"],
        ["Arts, Culture", "Health, Care", "Sport"],
        ["positive", "very positive", "negative", "very negative"],
        ["C", "C++", "C#", "F#", "sci/tech", "[bug]", "women's", '12" vinyl'],
        ["[0, 10]", "[10, 20]", "1,000", "10"],
        ["(0, 10)", "(10, 20)", "(20, 30]", "(1)", "(2)"],
    ],
)
def test_real_classes_with_punctuation_pass(names):
    assert Labelling.of(names, None).read(names) == [[name] for name in names]
    check_no_artefacts(names, "the column")


def test_nearly_one_class_for_each_row_is_refused_in_a_small_file_too(tmp_path):
    with pytest.raises(DocsieveError, match="every row"):
        read(write_csv(tmp_path / "a.csv", [row | {"label": max(number, 1)} for number, row in enumerate(ROWS)]))


def test_a_file_with_only_a_header_is_said_to_have_no_rows(tmp_path):
    with pytest.raises(DocsieveError, match="no rows in the train split"):
        read(write_csv(tmp_path / "a.csv", {"text": [], "label": []}))


def test_a_test_split_with_other_names_is_refused(tmp_path):
    data = toy.write_corpus(tmp_path / "data", train=ROWS, test=relabelled(CLASSES.index, toy.rows(9, seed=1)))
    with pytest.raises(DocsieveError, match=r"test split.*nothing in common"):
        read(data)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.sampled_from([*"[]{}(),:'\" \\01.-e", "choices", '"value"', "true", "None"])).map("".join)))
def test_any_cell_gives_labels_or_a_clear_refusal(cells):
    try:
        found = Labelling.of(cells, None).read(cells)
    except DocsieveError:
        return
    assert all(label.strip() and count == 1 for own in found for label, count in Counter(own).items())


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["(1,)", "(1, 2)", "()"], None),
        (["{1}", "{1,2}", "set()"], None),
        (["[np.int64(1)]", "[np.int64(1), np.int64(2)]", "[nan]"], None),
        (["[np.str_('1')]", "[np.str_('1'), np.str_('2')]", "[]"], None),
        (["1", '1, "2"', "[]"], ","),
    ],
)
def test_any_collection_that_python_prints_is_a_list(cells, separator):
    assert Labelling.of(cells, separator).read(cells) == [["1"], ["1", "2"], []]


def test_a_quoted_label_keeps_the_separator_in_it():
    cells = ['login, "tax, vat"', '12" vinyl, login']
    assert Labelling.of(cells, ",").read(cells) == [["login", "tax, vat"], ['12" vinyl', "login"]]


def test_differences_that_nobody_sees_make_no_class(tmp_path):
    spellings = ["{} issue", "{} issue", "{} issue", "{}\xa0issue", "{}  issue", "{} issue\u200b"]
    rows = [
        row | {"text": f"{n} {row['text']}", "label": own.format(row["label"])}
        for n, own in enumerate(spellings)
        for row in ROWS
    ]
    assert read(write_csv(tmp_path / "a.csv", rows)).labels == tuple(f"{name} issue" for name in CLASSES)


@pytest.mark.parametrize("group_column", [None, "id"])
def test_decomposed_accents_give_the_same_rows_splits_and_classes(group_column, tmp_path):
    def corpus(form):
        spelled = {ord("e"): unicodedata.normalize(form, "é"), ord("0"): unicodedata.normalize(form, "한")}
        rows = [{name: cell.translate(spelled) for name, cell in row.items()} for row in toy.rows(80)]
        rows = relabelled(lambda label: label + spelled[ord("e")], rows)
        return read(write_csv(tmp_path / f"{form}.csv", rows), data__group_column=group_column, split__test=0.2)

    composed, decomposed = corpus("NFC"), corpus("NFD")
    assert decomposed.labels == ("billingé", "loginé", "shippingé")
    assert decomposed.key(*SPLITS) == composed.key(*SPLITS)


def test_a_formulas_error_is_no_label_and_what_may_mean_none_is_named(tmp_path):
    more = [{"text": f"text {cell}", "label": cell} for cell in ("#REF!", "#VALUE!", "NA")]
    corpus = read(write_csv(tmp_path / "a.csv", ROWS + more))
    assert (labels_by(corpus), corpus.left_out) == (EXPECTED | {"text NA": ["NA"]}, {"no label": 2})
    assert 'These count as classes: "NA"' in {note.kind: note.message for note in corpus.notes}["like_empty_cells"]


def test_an_empty_list_is_no_class_with_a_warning_but_from_doccano_no_label(tmp_path):
    rows = [*relabelled(lambda label: [label]), {"text": "unseen", "label": []}]
    corpus = read(write_jsonl(tmp_path / "a.jsonl", rows))
    assert labels_by(corpus) == EXPECTED | {"unseen": []}
    assert {note.kind: note.count for note in corpus.notes if note.warns} == {"in_no_class": 1}
    corpus = read(write_jsonl(tmp_path / "doccano.jsonl", [row | {"Comments": []} for row in rows]))
    assert (labels_by(corpus), corpus.column("unlabelled", "text")) == (EXPECTED, ["unseen"])


def test_a_record_that_was_discarded_in_argilla_1_has_no_label(tmp_path):
    rows = [{"text": row["text"], "annotation": row["label"], "status": "Validated"} for row in ROWS]
    corpus = read(write_jsonl(tmp_path / "a.jsonl", [*rows, rows[0] | {"text": "spam", "status": "Discarded"}]))
    assert (labels_by(corpus), corpus.left_out) == (EXPECTED, {"no label": 1})
