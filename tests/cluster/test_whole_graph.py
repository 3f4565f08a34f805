from types import SimpleNamespace

import psutil
import pytest

import toy
from docsieve.errors import DocsieveError
from docsieve.store.cache import Cache


def test_a_graph_that_will_not_fit_is_refused_before_any_encoding(tmp_path, corpus, encoder, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=4e9))
    with pytest.raises(DocsieveError, match=r"needs about \d+.\d GB.*--model pasig-s"):
        toy.train(corpus, tmp_path / "model", encoder, tmp_path / "cache", gnn__hidden=1_000_000)
    assert {entry.stage for entry in Cache.at(str(tmp_path / "cache")).entries()} == {"corpus", "encoder"}
