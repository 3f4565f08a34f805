import csv
import json

import numpy as np
import pyarrow as pa
import pytest

import toy
from docsieve import Classifier
from docsieve.cascade.decision import Decision
from docsieve.cli import main
from docsieve.evaluation.suggestions import margins, pick_varied

FORMULA = "=refund password parcel"
LONG = "invoice locked box " * 1000


def write(file, rows):
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return file


def read(file):
    with file.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def tickets(rows):
    return [{"subject": "help", "body": row["text"], "queue": row.get("label", "")} for row in rows]


def train(out, encoder, cache, *files):
    columns = ["--text-column", "subject", "--text-column", "body", "--label-column", "queue"]
    quick = ["--set", "report.costs=false", "--set", "report.tsne=false", "--set", "split.unlabelled=0"]
    options = ["--out", out, "--encoder", encoder, "--cache-dir", cache, "--engine", "local", *columns, *quick]
    assert main(["train", *map(str, [*files, *options])]) == 0
    return out


@pytest.fixture(scope="module")
def first(tmp_path_factory, encoder, cache):
    folder = tmp_path_factory.mktemp("first")
    train(folder / "model", encoder, cache, write(folder / "first.csv", tickets(toy.rows(24))))
    return folder


def suggest(model, pool, out, count=10):
    return main(["suggest", str(model), str(pool), "--out", str(out), "--count", str(count), "--json"])


def test_it_picks_unsure_rows_and_no_copy_or_labelled_row(first, tmp_path, capsys):
    new = toy.rows(150, seed=3)
    pool = write(tmp_path / "pool.csv", tickets([*toy.rows(24), *new, *({"text": row["text"].upper()} for row in new)]))
    assert suggest(first / "model", pool, tmp_path / "next.csv") == 0
    done = json.loads(capsys.readouterr().out)
    assert (done["suggested"], done["rows"], done["labelled"]) == (10, 324, 24)
    rows, classifier = read(tmp_path / "next.csv"), Classifier.load(first / "model")
    assert list(rows[0]) == ["id", "subject", "body", "guess", "queue"]
    texts, everything = [row["subject"].lower() for row in rows], [f"help\n\n{row['text']}" for row in new]
    assert len(set(texts) & set(everything)) == 10
    assert [row["guess"] for row in rows] == [answer.label for answer in classifier.predict(texts)]
    picked, usual = (margins(classifier.probabilities(own), Decision()) for own in (texts, everything))
    assert picked.max() < np.median(usual)


def test_the_filled_in_file_goes_back_into_train_and_is_not_asked_for_again(first, encoder, cache, tmp_path):
    bodies = [FORMULA, LONG, "late fee", "reset the card"]
    pool = write(tmp_path / "pool.csv", [{"subject": "", "body": body} for body in bodies])
    assert suggest(first / "model", pool, tmp_path / "next.csv") == 0
    rows = read(tmp_path / "next.csv")
    assert {row["subject"] for row in rows} == {f"'{FORMULA}", LONG[:16_000], *bodies[2:]}
    write(tmp_path / "next.csv", [row | {"queue": row["guess"] * (row["subject"] != "late fee")} for row in rows])
    model = train(tmp_path / "model", encoder, cache, first / "first.csv", tmp_path / "next.csv")
    assert suggest(model, pool, tmp_path / "last.csv") == 0
    assert [row["subject"] for row in read(tmp_path / "last.csv")] == ["late fee"]


@pytest.mark.parametrize(
    ("name", "count", "message"),
    [("filled.csv", 5, "exists"), ("a.txt", 5, "ends in .csv"), ("a.csv", 0, "--count"), ("a.csv", 5, "already")],
)
def test_it_refuses_and_writes_nothing(first, tmp_path, capsys, name, count, message):
    (tmp_path / "filled.csv").write_text("an afternoon's work")
    assert suggest(first / "model", first / "first.csv", tmp_path / name, count) == 2
    assert message in capsys.readouterr().err
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"filled.csv": "an afternoon's work"}


def test_a_near_copy_of_a_pick_comes_after_a_surer_text():
    template = " ".join(word for words in toy.TOPICS.values() for word in words)
    texts = pa.array([template, f"{template} today", "something else", "..."], pa.large_string())
    assert pick_varied(texts, np.array([0, 0.01, 0.8, 0.9]), np.tile([0, 1], (4, 1)), 9).tolist() == [0, 2, 3, 1]


def test_with_several_labels_the_margin_is_that_of_the_label_nearest_to_the_threshold():
    found = margins(np.array([[0.3, 1.0], [0.0, 1.0], [0.2, 0.9]]), Decision(0.3))
    assert found[:2].tolist() == [0, 1]
    assert 0 < found[2] < 0.5
