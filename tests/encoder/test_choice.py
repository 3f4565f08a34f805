import json
import random
import shutil
from dataclasses import asdict

import numpy as np
import pytest
import safetensors.numpy
from sklearn.linear_model import Ridge

import labelled
import toy
from docsieve import DocsieveError
from docsieve.config.loading import resolve
from docsieve.encoder import choice
from docsieve.encoder.candidates import Candidate, Shortlist
from docsieve.encoder.choice import choose_encoder
from docsieve.encoder.language import foreign_share
from docsieve.encoder.probing import held_out_scores, leave_one_out
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.training.run import Run

WORDS = {*toy.FILLER, *(word for words in toy.TOPICS.values() for word in words)}
MISSING = "nobody/no-such-encoder"


@pytest.fixture(scope="module")
def encoders(encoder, tmp_path_factory):
    """`good` and its `twin` tell words apart, and `blind` cannot."""
    twin, blind = (shutil.copytree(encoder, tmp_path_factory.mktemp(name) / name) for name in ("twin", "blind"))
    weights = safetensors.numpy.load_file(blind / "model.safetensors")
    weights["embeddings.word_embeddings.weight"] *= 0
    safetensors.numpy.save_file(weights, blind / "model.safetensors")
    return {"good": str(encoder), "twin": str(twin), "blind": str(blind)}


@pytest.fixture
def choose(cache, tmp_path, monkeypatch):
    def choose(english, rows=None, *, multilingual=(), test=(), frozen=False, **changes):
        monkeypatch.setattr(choice, "SMALL", Shortlist(tuple(english), tuple(multilingual)))
        monkeypatch.setattr(choice, "english_words", lambda: WORDS)
        held_out = {"validation": toy.rows(5, 1), "test": test or toy.rows(5, 2)} if test else {}
        corpus = labelled.read(toy.write_corpus(tmp_path / "data", train=rows or toy.hard_rows(300), **held_out))
        settings = resolve({key.replace("__", "."): value for key, value in changes.items()})
        return choose_encoder(Run(LocalEngine(), Cache.at(str(cache)), settings, corpus), frozen=frozen)

    return choose


def outcomes(chosen):
    return [trial.outcome for trial in chosen.record.encoders]


@pytest.mark.parametrize("rows", [toy.hard_rows(300), toy.tagged_rows(300)], ids=["one label", "several"])
def test_a_costlier_encoder_wins_by_a_large_gain_and_the_log_says_so(choose, encoders, rows, caplog):
    caplog.set_level("INFO", "docsieve")
    chosen = choose([Candidate(encoders["blind"], 1), Candidate(encoders["good"], 2)], rows)
    assert chosen.settings.name == chosen.record.name == encoders["good"]
    assert outcomes(chosen) == ["no more accurate", "chosen"]
    assert encoders["blind"] in caplog.text
    assert json.loads(json.dumps(asdict(chosen.record), allow_nan=False))["encoders"][1]["cost"] == 2


def test_without_a_gain_the_cheaper_encoder_wins(choose, encoders):
    chosen = choose([Candidate(encoders["good"], 1), Candidate(encoders["twin"], 2, favourite=True)])
    assert chosen.settings.name == encoders["good"]


def test_with_few_labels_the_favourite_wins_unless_it_is_clearly_worse(choose, encoders):
    for favourite, texts, expected in [("twin", 12, "twin"), ("blind", 150, "good")]:
        english = [Candidate(encoders["good"], 1), Candidate(encoders[favourite], 2, favourite=True)]
        assert choose(english, toy.hard_rows(texts), frozen=True).settings.name == encoders[expected]


def test_an_encoder_that_cannot_win_is_not_downloaded(choose, encoders, caplog):
    rows = [row | {"text": f"{toy.TOPICS[row['label']][0]} " * 20 + row["text"]} for row in toy.rows(300)]
    chosen = choose([Candidate(encoders["good"], 1), Candidate(MISSING, 2)], rows)
    assert outcomes(chosen) == ["chosen", "not tried, as it could not gain enough for its cost"]
    assert "at hand" not in caplog.text


def test_offline_it_chooses_among_those_at_hand_and_says_so(choose, encoders, caplog):
    chosen = choose([Candidate(MISSING, 1), Candidate(encoders["good"], 2)])
    assert outcomes(chosen) == ["not tried, as it could not be downloaded", "chosen"]
    assert "at hand" in caplog.text
    assert "at hand" in chosen.record.reason
    with pytest.raises(DocsieveError, match="--encoder FOLDER"):
        choose([Candidate(encoders["good"], 1)], multilingual=[Candidate(MISSING, 1)], encoder__multilingual=True)


def test_foreign_texts_or_the_setting_get_a_multilingual_encoder_and_a_name_overrides_both(choose, encoders):
    english, multilingual = [Candidate(encoders["good"], 1)], [Candidate(encoders["twin"], 1)]
    backwards = [row | {"text": row["text"][::-1]} for row in toy.rows(60)]
    for rows, changes, expected in [
        (toy.rows(60), {}, "good"),
        (toy.rows(60), {"encoder__multilingual": True}, "twin"),
        (backwards, {}, "twin"),
        (backwards, {"encoder__name": encoders["blind"]}, "blind"),
    ]:
        assert choose(english, rows, multilingual=multilingual, **changes).settings.name == encoders[expected]


def test_the_test_split_has_no_say(choose, encoders):
    english = [Candidate(encoders["blind"], 1), Candidate(encoders["good"], 2)]
    assert choose(english, test=toy.rows(50, 3)) == choose(english, test=toy.rows(200, 4))


@pytest.mark.parametrize(("position", "passages"), [(0, 1), (100, 2)])
def test_long_texts_are_read_where_their_class_shows(choose, encoders, position, passages):
    draw, rows = random.Random(0), toy.rows(150)
    for row in rows:
        words = draw.choices(toy.FILLER, k=100)
        words[position:position] = draw.choices(toy.TOPICS[row["label"]][:2], k=28 if position else 60)
        row["text"] = " ".join(words)
    assert choose([], rows, encoder__name=encoders["good"]).settings.passages == passages
    assert choose([], rows, encoder__name=encoders["good"], encoder__passages=3).settings.passages == 3


def test_leave_one_out_equals_a_fit_without_each_row():
    vectors, targets = np.random.default_rng(0).normal(size=(2, 12, 5))
    ridge = Ridge(0.5 * vectors.var(axis=0).sum())
    expected = [
        ridge.fit(np.delete(vectors, n, 0), np.delete(targets, n, 0)).predict(vectors[[n]])[0] for n in range(12)
    ]
    np.testing.assert_allclose(leave_one_out(vectors, targets, np.array([0.5]))[0], expected)


def test_texts_with_no_label_or_all_of_them_are_scored_too():
    truth = np.random.default_rng(0).random((60, 2)) < 0.5
    assert held_out_scores(truth.astype(np.float32), truth).min() > 0.9


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("Mein Paket ist noch nicht angekommen", 1),
        ("我的包裹还没有到 tracking", 1),
        ("parcel tracking late", 0),
        ("Thrombocytopenia and splenomegaly", 0),
        ("12345 !!", 0),
    ],
)
def test_keywords_and_jargon_are_english(text, share):
    assert foreign_share([text], WORDS) == share
