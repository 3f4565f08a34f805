import pytest

from docsieve.corpus.demo import SUBPACKAGES
from docsieve.corpus.public import fetch
from docsieve.store.location import Location


@pytest.mark.slow
def test_the_demo_corpus_is_repeatable_and_its_splits_share_no_text_or_docstring(tmp_path):
    first, second = Location.of(tmp_path / "first"), Location.of(tmp_path / "second")
    fetch("demo", first)
    fetch("demo", second)
    train, test = ((first / f"{split}.parquet").read_table().to_pydict() for split in ("train", "test"))
    assert (second / "train.parquet").read_table().to_pydict() == train
    texts = train["text"] + test["text"]
    assert len(set(texts)) == len(texts) > 4000
    assert set(train["label"]) == set(test["label"]) == set(SUBPACKAGES)
    assert {name.partition("#")[0] for name in train["id"]}.isdisjoint(name.partition("#")[0] for name in test["id"])
