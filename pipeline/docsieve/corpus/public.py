"""The papers' corpora, from pinned copies on GitHub, in the splits that the papers use."""

import hashlib
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError

import pyarrow as pa

from docsieve.corpus.demo import DEMO_CREDIT, demo_splits
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import progress
from docsieve.store.location import Location

_TEXT_GCN = "https://raw.githubusercontent.com/yao8839836/text_gcn/962223652e9bb164ac2d83cd09fc7b8845ce860b"
_PASIG = "https://raw.githubusercontent.com/WithMeteor/PaSIG/9c16b804b0833c69b00269003ecf261739d2737d"
_MAX_BYTES = 128 << 20


@dataclass(frozen=True)
class Blob:
    path: str
    sha1: str
    """As git computes it, so that it can be checked against the repository."""


@dataclass(frozen=True)
class Corpus:
    """Two files with one line per document."""

    credit: str
    base_url: str
    labels: Blob
    texts: Blob
    class_names: dict[str, str] = field(default_factory=dict)
    training_rows: int | None = None
    """How many leading rows are for training. None when each label's line is `name<TAB>split<TAB>label`."""
    encoding: str = "latin-1"


_REUTERS = "Reuters-21578 (Reuters, Carnegie Group, D. Lewis); subset by A. Cardoso-Cachopo"
CORPORA = {
    "mr": Corpus(
        "Pang and Lee 2005; split by Tang et al. 2015",
        _TEXT_GCN,
        Blob("data/mr.txt", "c2919f08e01237e3a574fe24d1be50e1d3749f79"),
        Blob("data/corpus/mr.txt", "c1fae14d6c91748d78aac02b012b597c46921634"),
        {"0": "negative", "1": "positive"},
    ),
    "r8": Corpus(
        _REUTERS,
        _TEXT_GCN,
        Blob("data/R8.txt", "eb6f2618a40f7e79fd970e29073b0f0e054827ff"),
        Blob("data/corpus/R8.txt", "9407b619db64371530e00e33ed3ab0bd9b0785f2"),
    ),
    "r52": Corpus(
        _REUTERS,
        _TEXT_GCN,
        Blob("data/R52.txt", "9ec04af58916e76df1377fe8c83c53585c51a1fc"),
        Blob("data/corpus/R52.txt", "b4f6407a052fdc94a17f0e687950f119471050c4"),
    ),
    "ohsumed": Corpus(
        "Hersh et al. 1994, labelled by the NLM's indexers; single-label subset by Yao et al. 2019",
        _TEXT_GCN,
        Blob("data/ohsumed.txt", "ab0fc7da34d37b5a9914bb8e3ddc3181fbbb617e"),
        Blob("data/corpus/ohsumed.txt", "5d1043a014d14ae5a22afb79dd33255d48fafee7"),
    ),
    "20ng": Corpus(
        'K. Lang 1995; "bydate" split by J. Rennie',
        _TEXT_GCN,
        Blob("data/20ng.txt", "ebec493951e151a85477f68538b78266916c7a6b"),
        Blob("data/corpus/20ng.txt", "de034abac2ffce08a6aa384ab4072f39cda3fa00"),
    ),
    "agnews": Corpus(
        "A. Gulli; Zhang et al. 2015; subset by the authors of PaSIG",
        _PASIG,
        Blob("data/raw/AGNews.labels.txt", "87f196e1c135e3b4a77359d6bc79c28c23f7923e"),
        Blob("data/raw/AGNews.texts.txt", "e4ae6c647e2d5f1378237c7b359ec8e8480c864a"),
        {"1": "world", "2": "sports", "3": "business", "4": "sci/tech"},
        training_rows=6000,
        encoding="utf-8",
    ),
    "sst2": Corpus(
        "Socher et al. 2013",
        _PASIG,
        Blob("data/raw/SST2.labels.txt", "e36fa5f1ec031ab0a6d26a0271342c9ee34b852a"),
        Blob("data/raw/SST2.texts.txt", "a46049466a969835710ab0c5a8b65cbc794e2e86"),
        {"0": "negative", "1": "positive"},
        training_rows=7792,
        encoding="utf-8",
    ),
}


@dataclass(frozen=True)
class Fetched:
    train: int
    test: int
    classes: int
    credit: str


def fetch(name: str, folder: Location, *, mirror: str | None = None) -> Fetched:
    """Write `train.parquet` and `test.parquet`. A mirror serves the files under their paths in the repository."""
    if name == "demo":
        return _write(folder, demo_splits(), DEMO_CREDIT)
    if name not in CORPORA:
        raise DocsieveError(f'There is no corpus "{name}". Choose one of: {", ".join(CORPORA)}, demo.')
    if mirror and not mirror.startswith(("http://", "https://")):
        raise DocsieveError(f"--mirror must begin with http:// or https://, and {mirror} does not.")
    corpus = CORPORA[name]
    labels, texts = (
        _download(mirror or corpus.base_url, blob).decode(corpus.encoding).removesuffix("\n").split("\n")
        for blob in (corpus.labels, corpus.texts)
    )
    splits: dict[str, list[dict[str, str]]] = {"train": [], "test": []}
    for (split, label), text in zip(_splits_and_labels(labels, corpus), texts, strict=True):
        splits[split].append({"id": f"{name}-{split}-{len(splits[split])}", "text": text.strip(), "label": label})
    return _write(folder, splits, corpus.credit)


def _write(folder: Location, splits: dict[str, list[dict[str, str]]], credit: str) -> Fetched:
    for split in splits:
        _refuse_to_replace_other_data(folder / f"{split}.parquet", credit)
    for split, rows in splits.items():
        (folder / f"{split}.parquet").write_table(pa.Table.from_pylist(rows, metadata={"credit": credit}))
    classes = {row["label"] for row in splits["train"]}
    return Fetched(len(splits["train"]), len(splits["test"]), len(classes), credit)


def _refuse_to_replace_other_data(file: Location, credit: str) -> None:
    if not file.exists():
        return
    with suppress(pa.ArrowException, OSError):
        if (file.read_table([]).schema.metadata or {}).get(b"credit") == credit.encode():
            return
    raise DocsieveError(f"{file} exists and holds other data. Choose another folder with --out.")


def _splits_and_labels(lines: list[str], corpus: Corpus) -> Iterator[tuple[str, str]]:
    for row, line in enumerate(lines):
        *fields, label = line.strip().split("\t")
        is_training = "train" in fields[1] if corpus.training_rows is None else row < corpus.training_rows
        yield "train" if is_training else "test", corpus.class_names.get(label, label)


def _download(base_url: str, blob: Blob) -> bytes:
    url = f"{base_url.rstrip('/')}/{blob.path}"
    content = bytearray()
    try:
        with urllib.request.urlopen(url, timeout=60) as response, progress(f"Downloading {blob.path}") as report:
            while len(content) < _MAX_BYTES and (block := response.read(1 << 18)):
                content += block
                report(len(content), len(content) + (response.length or 0))
    except (OSError, HTTPException, ValueError) as error:
        refused = isinstance(error, HTTPError) and error.code < HTTPStatus.TOO_MANY_REQUESTS
        kind = DocsieveError if refused or isinstance(error, ValueError) else TemporaryError
        raise kind(f"Cannot download {url}: {error}. Check the network, or name another copy with --mirror.") from error
    if hashlib.sha1(b"blob %d\0%b" % (len(content), bytes(content)), usedforsecurity=False).hexdigest() != blob.sha1:
        raise DocsieveError(
            f"The checksum of {url} is wrong, so nothing was written. The download was cut short or the copy was "
            "changed: try again, or name another copy with --mirror."
        )
    return bytes(content)
