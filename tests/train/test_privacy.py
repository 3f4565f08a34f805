"""No training text, address or account number can be read from a model's folder or its report."""

import re

import pandas as pd
import pyarrow as pa
import pytest

import toy
from docsieve.models.iigat.words import NltkSplitter
from docsieve.models.ngrams.nodes import Ngrams
from docsieve.store.arrays import read_arrays
from docsieve.store.location import Location
from docsieve.text.words import WordRules, hash_words, split_words

TICKET = "zorblat quixote wumpus hunter2 vexillum jabberwock"
ADDRESS, ACCOUNT, SURNAME = "ann.okonkwo@example.org", "7731904455", "featherstonehaugh"


@pytest.fixture(scope="module", params=["pasig", "iigat"])
def trained(request, tmp_path_factory, encoder, cache):
    """A ticket that 25 replies quote, an address and an account in 30 texts, and a surname in 12."""
    rows, billing = toy.rows(200), [row for row in toy.rows(300, 3) if row["label"] == "billing"]
    rows += [{"id": "t", "text": TICKET, "label": "billing"}]
    rows += [row | {"text": f"{row['text']}\n> {TICKET}"} for row in billing[:25]]
    rows += [row | {"text": row["text"].replace(" ", f" {ADDRESS} ", 1) + f" {ACCOUNT}"} for row in billing[25:55]]
    rows += [row | {"text": row["text"].replace(" ", f" {SURNAME} ", 1)} for row in billing[55:67]]
    folder = tmp_path_factory.mktemp("private")
    data = toy.write_corpus(folder / "data", train=rows, validation=toy.rows(30, 1), test=toy.rows(30, 2))
    quick = {"finetune__enabled": False, "gnn__epochs": 2, "iigat__epochs": 1, "iigat__min_steps": 0}
    toy.train(data, folder / "model", encoder, cache, model=request.param, **quick)
    return folder / "model"


def stored_hashes(model):
    found = {key for file in model.rglob("vocabulary.parquet") for key in pd.read_parquet(file)["hash"].tolist()}
    return found.union(*(read_arrays(Location.of(file))["words"].tolist() for file in model.rglob("lexicon.*")))


def test_no_file_spells_a_private_word(trained):
    files = [file for file in trained.rglob("*") if file.is_file()]
    content = "".join(
        str(pd.read_parquet(f).values.tolist() if f.suffix == ".parquet" else f.read_bytes()) for f in files
    )
    assert [word for word in [*TICKET.split(), "okonkwo", ACCOUNT, SURNAME] if word in content] == []
    assert re.search(r"\brefund\b", (trained / "report.html").read_text())


def test_guessing_confirms_no_word_or_pair_of_a_quoted_ticket_and_no_address_or_account(trained):
    texts, stored = pa.array([TICKET, "okonkwo", ACCOUNT], pa.large_string()), stored_hashes(trained)
    guesses = Ngrams.of(split_words(texts, WordRules(masked=False)), pairs=True, parts=None).hashes
    assert stored.isdisjoint([*guesses.tolist(), *NltkSplitter("regexp", 99, masked=False)(texts).hashes.tolist()])
    assert stored >= set(hash_words(["refund", "parcel"]).tolist())
