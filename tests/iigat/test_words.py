import gzip

import numpy as np
import pyarrow as pa
import pytest

from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.word_vectors import from_encoder, from_file
from docsieve.errors import DocsieveError
from docsieve.models.iigat.settings import IigatSettings
from docsieve.models.iigat.words import Lexicon, NltkSplitter
from docsieve.store.cache import Cache
from docsieve.store.location import Location

GLOVE = b"Cat 9 9\ncat 1 2\nCAT 8 8\nParis 3 4\n. . . 7 7\n42 0 1\ndog 5 6\nowl -1e-1 0\n"


def read(tmp_path, content, words, name="vectors.txt", **options):
    (tmp_path / name).write_bytes(content)
    return from_file(Location.of(tmp_path / name), pa.array(words), **{"whiten": False, **options})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("word2vec.vec", b"8 2\n" + GLOVE.replace(b"\n", b" \n")),
        ("windows.txt", b"\xef\xbb\xbf8 2\r\n" + GLOVE.replace(b"\n", b"\r\n") + b"\r\n"),
        ("glove.txt.gz", gzip.compress(GLOVE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_layout_gives_the_words_vectors_in_order_and_lower_case_wins(tmp_path, name, content):
    assert read(tmp_path, content, ["dog", "paris", "cat"], name).vectors.tolist() == [[5, 6], [3, 4], [1, 2]]


def test_extra_words_are_the_files_first_others_made_of_letters(tmp_path):
    found = read(tmp_path, GLOVE, ["cat"], extra=2)
    assert found.words.to_pylist() == ["cat", "dog", "paris"]
    assert found.vectors.tolist() == [[1, 2], [5, 6], [3, 4]]


def test_a_missing_word_gets_its_own_vector_every_time(tmp_path):
    first = read(tmp_path, GLOVE, ["cat", "dog", "yak", "emu"]).vectors
    again = read(tmp_path, GLOVE, ["emu", "dog", "cat"]).vectors
    assert first[3].tolist() == again[0].tolist() != first[2].tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"cat 1 2\ndog 1\n", "line 2 has too few"),
        (b"cat is here\n", "other than numbers"),
        (b"cat 1 nan\n", "NaN"),
        (b"2 3\ncat " + np.ones(3, np.float32).tobytes(), "convert a binary file"),
        (b"chat 1 2\n", "none of the training texts' words"),
    ],
)
def test_a_file_that_is_not_word_vectors_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(DocsieveError, match=cause):
        read(tmp_path, content, ["cat"])


def test_whitening_centres_the_vectors_and_takes_the_root_of_their_unevenness(tmp_path):
    words = [f"w{number}" for number in range(4000)]
    raw = np.random.default_rng(0).normal(5, [1, 4], (4000, 2))
    content = "".join(f"{word} {x} {y}\n" for word, (x, y) in zip(words, raw, strict=True)).encode()
    vectors = read(tmp_path, content, words, whiten=True).vectors.astype(float)
    assert vectors.mean(axis=0) == pytest.approx(0, abs=1e-3)
    assert vectors[:, 1].std() / vectors[:, 0].std() == pytest.approx(2, abs=0.05)


def test_an_encoder_gives_a_word_the_scaled_sum_of_its_tokens(encoder, cache):
    folder = pretrained(Cache.at(str(cache)), str(encoder))
    found = from_encoder(folder, pa.array(["fee", "fees", "cards", "card"]), extra=3, whiten=False)
    fee, fees, cards, card = found.vectors[:4].astype(float)
    assert fees * 2**0.5 - fee == pytest.approx(cards * 2**0.5 - card, abs=1e-3)
    assert found.words.to_pylist()[4:] == ["invoice", "refund", "charge"]


@pytest.mark.parametrize("tokenizer", ["regexp", "treebank"])
def test_tokenisers_split_clitics_and_punctuation_without_a_download(tokenizer, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [])
    words = NltkSplitter(tokenizer, 9)(pa.array(["It isn\u2019t Ann's. No, never mind"]))
    assert words.spell(np.arange(9)) == ["it", "is", "n't", "ann", "'s", ".", "no", ",", "never"]


def test_other_scripts_are_cut_into_words():
    assert NltkSplitter("regexp", 9)(pa.array(["退款 हिन्दी ok😀"])).spell(np.arange(5)) == [
        "退",
        "款",
        "हिन्दी",
        "ok",
        "😀",
    ]


@pytest.mark.parametrize(("extra_words", "rows"), [(1, [1, 0]), (0, [0])])
def test_an_unknown_word_falls_back_on_its_longest_known_start(extra_words, rows, tmp_path):
    Lexicon.write(file := Location.of(tmp_path / "lexicon"), ["cardio", "cardiology", "there", "a"], ["there"])
    lexicon = Lexicon(file, IigatSettings(extra_words=extra_words))
    assert lexicon.ids(pa.array(["cardiologys there apple cardio", "zzz there"])).to_pylist() == [rows, [4]]
