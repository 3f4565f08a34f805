import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from docsieve.corpus.public import CORPORA, Blob, Corpus, Fetched, fetch
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.store.location import Location


@pytest.fixture
def mirror(write, tmp_path, monkeypatch):
    """Serves one toy corpus in each of the two layouts."""

    def blob(name, content):
        write(f"served/{name}", content)
        return Blob(name, hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"))
    url = f"http://127.0.0.1:{server.server_port}"
    texts = blob("texts", b"caf\xe9 \r\nnext\x85line\nthird\n")
    tagged = blob("tagged", b"a\t20news-bydate-test\t0\nb\ttraining\t1\nc\ttrain\t0")
    monkeypatch.setitem(CORPORA, "tagged", Corpus("A. Author", url, tagged, texts))
    monkeypatch.setitem(CORPORA, "ordered", Corpus("B. Author", url, blob("plain", b"0\n1\n0"), texts, {"0": "no"}, 2))
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield url
    server.shutdown()
    server.server_close()
    thread.join()


@pytest.fixture
def out(tmp_path):
    return Location.of(tmp_path / "out")


def test_both_layouts_become_train_and_test_files(mirror, out):
    assert fetch("tagged", out / "a", mirror=mirror) == Fetched(2, 1, 2, "A. Author")
    assert (out / "a/test.parquet").read_table().to_pylist() == [{"id": "tagged-test-0", "text": "café", "label": "0"}]
    fetch("ordered", out / "b")
    train = (out / "b/train.parquet").read_table().to_pydict()
    assert (train["text"], train["label"]) == (["café", "next\x85line"], ["no", "1"])


def test_a_changed_copy_writes_nothing(mirror, out, write):
    write("served/texts", "a\nb\nc\n")
    with pytest.raises(DocsieveError, match="checksum"):
        fetch("tagged", out)
    assert not out.exists()


def test_a_missing_file_is_not_worth_a_retry(mirror, out):
    with pytest.raises(DocsieveError, match=r"404.*--mirror") as raised:
        fetch("tagged", out, mirror=f"{mirror}/elsewhere")
    assert not isinstance(raised.value, TemporaryError)


def test_fetching_again_is_allowed_but_other_data_is_never_replaced(mirror, out):
    assert fetch("tagged", out) == fetch("tagged", out)
    with pytest.raises(DocsieveError, match="holds other data"):
        fetch("ordered", out)


def test_an_unknown_name_lists_the_corpora(out):
    with pytest.raises(DocsieveError, match="mr, r8, r52"):
        fetch("imdb", out)
