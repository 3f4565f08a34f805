import logging
import shutil

import huggingface_hub.utils
import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers

import toy
from docsieve import DocsieveError
from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.encoder.usage import Usage
from docsieve.store.cache import Cache
from docsieve.store.location import Location

TEXTS = ["refund", "my parcel is late again today", "x", "please help with it " * 40]


def encode(folder, texts, pooling):
    return Encoder(folder).encode(TokenLists.of(Tokenizer(folder, 512).ids(pa.array(texts))), pooling)


@pytest.mark.parametrize("family", ["Bert", "DistilBert", "Roberta", "MPNet", "Electra"])
def test_batched_vectors_equal_transformers_on_each_text_alone(family, encoder, tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 40}
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    config = getattr(transformers, f"{family}Config")(vocab_size=len(tokenizer), **sizes)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(tmp_path / "encoder")
    tokenizer.save_pretrained(tmp_path / "encoder")
    folder = pretrained(Cache.at(str(tmp_path)), str(tmp_path / "encoder"))

    limit = 38 if family in ("Roberta", "MPNet") else 40
    with torch.no_grad():
        inputs = [tokenizer(text, truncation=True, max_length=limit, return_tensors="pt").input_ids for text in TEXTS]
        states = [model(ids).last_hidden_state[0].numpy() for ids in inputs]
    np.testing.assert_allclose(encode(folder, TEXTS, "mean"), [each.mean(0) for each in states], atol=1e-5)
    np.testing.assert_allclose(encode(folder, TEXTS, "cls"), [each[0] for each in states], atol=1e-5)
    np.testing.assert_allclose(encode(folder, TEXTS, "inner"), [each[1:-1].mean(0) for each in states], atol=1e-5)


def test_long_runs_of_space_and_special_token_names_are_just_text(encoder, cache):
    tokenizer = Tokenizer(pretrained(Cache.at(str(cache)), str(encoder)), 8)
    plain, spaced, special = tokenizer.ids(pa.array(["my card", " " * 9999 + "my" + "\n" * 9999 + "card", "[SEP]"]))
    assert spaced == plain
    assert special.as_py().count(plain.as_py()[-1]) == 1


def test_an_encoder_folder_that_changed_is_not_served_from_the_cache(encoder, tmp_path):
    cache, folder = Cache.at(str(tmp_path)), shutil.copytree(encoder, tmp_path / "mine")
    assert Encoder(pretrained(cache, str(folder))).width == 16
    toy.write_encoder(folder, width=8)
    assert Encoder(pretrained(cache, str(folder))).width == 8


def test_a_wrong_encoder_gets_its_cause(encoder, tmp_path):
    cache = Cache.at(str(tmp_path / "cache"))
    bare = shutil.copytree(encoder, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    for name, cause in [("./no/such", "not a folder"), (tmp_path, "no config.json"), (bare, "tokenizer")]:
        with pytest.raises(DocsieveError, match=cause):
            pretrained(cache, str(name))


def test_an_encoder_is_used_as_its_makers_say_and_still_so_once_saved(encoder, tmp_path):
    cache, folder = Cache.at(str(tmp_path / "cache")), Location.of(shutil.copytree(encoder, tmp_path / "mine"))
    prompted = Tokenizer(pretrained(cache, str(folder)), 16).ids(pa.array(["please help refund"]))
    (folder / "config_sentence_transformers.json").write_json({"prompts": {"classification": "please help "}})
    (folder / "sentence_bert_config.json").write_json({"max_seq_length": 48})
    (folder / "1_Pooling/config.json").write_json({"pooling_mode_cls_token": True})
    saved = Location.of(tmp_path / "saved")
    Encoder(pretrained(cache, str(folder), passages=2)).save(saved)
    assert Usage.read(saved) == Usage(prompt="please help ", pooling="cls", max_tokens=48, passages=2, mean_exits=True)
    assert Tokenizer(saved, 16).ids(pa.array(["refund"])) == prompted


@pytest.mark.parametrize("repeats", [10, 5000])
@pytest.mark.parametrize(
    ("passages", "read"), [(1, "my card is late a a"), (2, "my card is help with it"), (3, "my card a a with it")]
)
def test_a_long_text_is_read_as_evenly_spaced_passages(encoder, cache, repeats, passages, read):
    tokenizer = Tokenizer(pretrained(Cache.at(str(cache)), str(encoder), passages), 8)
    long, expected = tokenizer.ids(pa.array([f"my card is late {'a ' * repeats}please help with it", read]))
    assert long == expected


def test_loading_an_encoder_leaves_the_callers_logging_as_it_was(encoder, tmp_path):
    def state():
        levels = [logging.getLogger(name).level for name in ("transformers", "huggingface_hub")]
        return (
            levels,
            transformers.logging.is_progress_bar_enabled(),
            huggingface_hub.utils.are_progress_bars_disabled(),
        )

    before = state()
    Encoder(pretrained(Cache.at(str(tmp_path)), str(encoder)))
    assert state() == before
