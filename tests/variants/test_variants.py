"""Every variant of PaSIG goes through the same train, save, load and predict."""

import json
import logging
import shutil

import numpy as np
import pyarrow as pa
import pytest
from nltk import data as nltk_data
from nltk.corpus.reader import WordListCorpusReader
from nltk.corpus.util import LazyCorpusLoader
from tokenizers import Tokenizer, pre_tokenizers
from tokenizers.models import WordLevel

import toy
from docsieve import Classifier
from docsieve.config.loading import resolve
from docsieve.errors import DocsieveError
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import hash_words

TEXT_EDGES = {"text_edges__enabled": True, "text_edges__pairs": 64, "text_edges__epochs": 1}
VECTORS = {"words__vectors": True}
VARIANTS = {
    "tokens as nodes": {"words__nodes": "tokens"},
    "frozen encoder": {"finetune__enabled": False},
    "no graph": {"graph__enabled": False},
    "no graph, sampled": {"graph__enabled": False, "model": "pasig-s"},
    "gcn": {"gnn__layer": "gcn"},
    "gin": {"gnn__layer": "gin"},
    "sage": {"gnn__layer": "sage"},
    "in-degree": {"graph__degree": "in"},
    "one layer": {"gnn__depth": 1},
    "word vectors": VECTORS,
    "word vectors, no graph": {**VECTORS, "graph__enabled": False},
    "word edges": {"word_edges__enabled": True},
    "text edges": TEXT_EDGES,
    "text edges, cls": {**TEXT_EDGES, "encoder__pooling": "cls", "finetune__enabled": False},
    "everything, sampled": {**VECTORS, **TEXT_EDGES, "word_edges__enabled": True, "model": "pasig-s", "gnn__depth": 3},
}
ODD_TEXTS = ["refund", "你好 🙂", "?", "parcel late " * 500]


def weights(model):
    return next(model.glob("weights-*"))


def words_of(model):
    """The model holds hashes, so this asks it for each word that the tests use."""
    words = [
        *toy.FILLER,
        *(word for own in toy.TOPICS.values() for word in own),
        "zebra",
        "[UNK]",
        "Ġthe",
        "Ġrefund",
        "Ġmy",
        "Ġis",
    ]
    spelling = dict(zip(hash_words(words).tolist(), words, strict=True))
    return {
        spelling[key] for key in Vocabulary.read(Location.of(weights(model) / "vocabulary.parquet")).hashes.tolist()
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_learns_and_its_saved_model_gives_the_same_answers_in_any_batch(
    name, corpus, encoder, cache, word_vectors, tmp_path
):
    changes = {key: str(word_vectors) if key in VECTORS else value for key, value in VARIANTS[name].items()}
    reports = {"report__graph": True, "evidence__enabled": False, "gnn__epochs": 100}
    result = toy.train(corpus, tmp_path / "model", encoder, cache, **reports, **changes)
    assert result.test.accuracy > 0.6  # Chance is a third, and the encoder is random.

    classifier, rows = Classifier.load(tmp_path / "model"), toy.rows(90, seed=1)
    texts = [row["text"] for row in rows]
    right = [found.label == row["label"] for found, row in zip(classifier.predict(texts), rows, strict=True)]
    assert np.mean(right) == pytest.approx(result.test.accuracy)
    alone = np.concatenate([classifier.probabilities([text]) for text in ODD_TEXTS + texts[:6]])
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(classifier.probabilities(ODD_TEXTS + texts)[:10], alone, atol=1e-3)


@pytest.mark.parametrize("extra", [{}, VECTORS, {**TEXT_EDGES, "word_edges__enabled": True}])
def test_a_graph_without_words_still_trains_and_predicts(extra, corpus, encoder, cache, word_vectors, tmp_path):
    changes = {key: str(word_vectors) if key in VECTORS else value for key, value in extra.items()}
    changes |= {"words__min_count": 10**6, "gnn__epochs": 2, "report__graph": True}
    if "words__vectors" in changes:
        with pytest.raises(DocsieveError, match=r"words\.min_count"):
            toy.train(corpus, tmp_path / "model", encoder, cache, **changes)
        return
    assert toy.train(corpus, tmp_path / "model", encoder, cache, **changes).graph.words == 0
    assert np.isfinite(Classifier.load(tmp_path / "model").probabilities(["refund"])).all()


def test_without_the_graph_there_are_no_edges_of_any_kind(corpus, encoder, cache, tmp_path):
    extras = {**TEXT_EDGES, "word_edges__enabled": True, "report__graph": True}
    result = toy.train(corpus, tmp_path / "model", encoder, cache, graph__enabled=False, **extras)
    assert (result.graph.edges, result.graph.same_label, result.text_edges) == (0, None, None)


def test_word_vectors_need_no_encoder_and_the_model_does_not_need_their_file(corpus, cache, word_vectors, tmp_path):
    file = shutil.copy(word_vectors, tmp_path / "vectors.txt")
    toy.train(corpus, tmp_path / "model", "no/such-encoder", cache, words__vectors=str(file), words__nodes="tokens")
    file.unlink()
    assert not (weights(tmp_path / "model") / "encoder").exists()
    assert Classifier.load(tmp_path / "model").predict(["Refund my INVOICE"])[0].label == "billing"


@pytest.mark.slow
def test_a_changed_file_of_word_vectors_is_read_again(corpus, encoder, cache, word_vectors, tmp_path):
    file, ids = tmp_path / "vectors.txt", set()
    for text in (word_vectors.read_text(), word_vectors.read_text().replace(" 0.", " 1.")):
        file.write_text(text)
        ids.add(toy.train(corpus, tmp_path / "model", encoder, cache, words__vectors=str(file)).model_id)
    assert len(ids) == 2


def test_a_missing_file_of_word_vectors_is_refused_before_any_stage(corpus, encoder, tmp_path):
    with pytest.raises(DocsieveError, match="--word-vectors"):
        toy.train(corpus, tmp_path / "model", encoder, tmp_path / "cache", words__vectors=str(tmp_path / "none.txt"))
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
def test_stop_words_and_rare_words_are_not_nodes(encoder, cache, tmp_path):
    rows = toy.rows(100)
    rows[0]["text"] += " zebra zebra"
    (tmp_path / "stop.txt").write_text("The\r\nplease\r\n", "utf-8-sig")
    changes = {"words__stop_words": str(tmp_path / "stop.txt"), "words__min_count": 3, "finetune__enabled": False}
    toy.train(
        toy.write_corpus(tmp_path / "data", train=rows, validation=toy.rows(9, 1), test=toy.rows(9, 2)),
        tmp_path / "model",
        encoder,
        cache,
        **changes,
    )
    assert words_of(tmp_path / "model") == set(toy.FILLER).union(*toy.TOPICS.values()) - {"the", "please"}


@pytest.mark.slow
def test_stop_words_are_found_among_cased_tokens_that_mark_a_space(encoder, cache, tmp_path):
    rows = [row | {"text": row["text"].replace(" ", "/", 4)} for row in toy.rows(300)]  # No space before some words.
    corpus = toy.write_corpus(tmp_path / "corpus", train=rows)
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    plain = Tokenizer.from_file(str(folder / "tokenizer.json"))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "Ġthe", "refund", "Ġrefund", "Ġmy", "Ġis"]
    marked = Tokenizer(WordLevel({piece: number for number, piece in enumerate(pieces)}, "[UNK]"))
    marked.pre_tokenizer, marked.post_processor = pre_tokenizers.ByteLevel(add_prefix_space=False), plain.post_processor
    marked.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "unk_token": "[UNK]", "pad_token": "[PAD]"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (tmp_path / "stop.txt").write_text("the")
    changes = {"words__stop_words": str(tmp_path / "stop.txt"), "words__nodes": "tokens", "finetune__enabled": False}
    toy.train(corpus, tmp_path / "model", folder, cache, **changes)
    assert words_of(tmp_path / "model") - {"[UNK]", "Ġmy", "Ġis"} == {"refund", "Ġrefund"}


@pytest.fixture
def nltk_folder(tmp_path, monkeypatch):
    """The only place where NLTK looks, and empty."""
    folder = tmp_path / "nltk_data"
    folder.mkdir(mode=0o700)
    monkeypatch.setattr(nltk_data, "path", [str(folder)])
    monkeypatch.setattr("nltk.corpus.stopwords", LazyCorpusLoader("stopwords", WordListCorpusReader, r"\w+"))
    return folder


def test_the_paper_preset_has_the_settings_of_appendix_a():
    settings = resolve({"preset": "paper"})
    encoder, finetune, words, gnn = settings.encoder, settings.finetune, settings.words, settings.gnn
    assert (encoder.name, encoder.max_tokens, encoder.pooling) == ("google-bert/bert-base-uncased", 512, "cls")
    assert (finetune.learning_rate, finetune.batch_size, finetune.epochs, finetune.patience) == (5e-6, 8, 30, None)
    assert (words.nodes, words.min_count, words.stop_words, settings.split.validation) == ("tokens", 5, "english", 0.1)
    assert (gnn.layer, gnn.depth, gnn.hidden, gnn.dropout, gnn.learning_rate) == ("gfus", 2, 256, 0.5, 1e-3)
    assert (gnn.epochs, gnn.patience, gnn.batch_size, gnn.k1, gnn.k2) == (100, None, 512, 5, 5)
    assert not (settings.uses_ngrams or settings.uses_word_edges or settings.uses_text_edges)


def test_the_paper_preset_without_nltks_stop_words_fails_before_any_stage(corpus, encoder, nltk_folder, tmp_path):
    with pytest.raises(DocsieveError, match=r"nltk\.downloader stopwords"):
        toy.train(corpus, tmp_path / "model", encoder, tmp_path / "cache", preset="paper")
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
def test_a_paper_model_applies_its_preprocessing_without_nltk(corpus, encoder, cache, nltk_folder, tmp_path):
    file = nltk_folder / "corpora/stopwords/english"
    file.parent.mkdir(parents=True, mode=0o700)
    file.write_text("the\nmy\nnot\n")
    file.chmod(0o600)
    result = toy.train(corpus, tmp_path / "model", encoder, cache, preset="paper", finetune__epochs=1)
    shutil.rmtree(nltk_folder)

    classifier, rows = Classifier.load(tmp_path / "model"), toy.rows(90, seed=1)
    assert "refund" in words_of(tmp_path / "model") and not {"the", "my", "not"} & words_of(tmp_path / "model")
    found = classifier.classify(pa.array(["The refund xyz"])).to_pylist()[0]
    assert (found["length"], found["unknown_words"]) == (5, 4)  # the, refund, x, ##y, ##z
    answers = classifier.predict(row["text"] for row in rows)
    right = [found.label == row["label"] for found, row in zip(answers, rows, strict=True)]
    assert np.mean(right) == pytest.approx(result.test.accuracy)


@pytest.mark.slow
def test_a_changed_setting_reruns_its_own_stages_and_no_others(corpus, encoder, cache, tmp_path, caplog):
    base = {**TEXT_EDGES, "word_edges__enabled": True, "gnn__epochs": 2}
    toy.train(corpus, tmp_path / "model", encoder, cache, **base)
    caplog.set_level(logging.INFO, "docsieve")
    search = {"Finding similar texts", "Rescaling text edges", "Training the graph network"}
    tuning = {
        "Fine-tuning the sentence encoder",
        *(f"Encoding the {split} texts" for split in ("train", "validation", "test")),
    }
    for change, expected in [
        ({}, set()),
        ({"word_edges__window": 3}, {"Joining words by PMI", "Training the graph network"}),
        ({"text_edges__neighbours": 3}, search),
        ({"text_edges__learning_rate": 1e-5}, search | tuning),
        ({"text_edges__clusters": 2}, search | tuning | {"Drawing pairs of texts"}),
    ]:
        caplog.clear()
        toy.train(corpus, tmp_path / "model", encoder, cache, **base, **change)
        assert {message.split(":")[0] for message in caplog.messages if ": done in" in message} == expected
