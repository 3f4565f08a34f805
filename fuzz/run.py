"""Fuzz one of the parsers: python fuzz/run.py TARGET [libFuzzer's options]. See README.md."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

with atheris.instrument_imports(include=["docsieve"]):
    from docsieve.config.reading import ReadSettings
    from docsieve.corpus.formats import delimited, jsonl, textfiles  # noqa: F401
    from docsieve.corpus.labels import Labelling
    from docsieve.errors import DocsieveError
    from reading_properties import check_reading

_SCRATCH = tempfile.TemporaryDirectory()
_FOLDER = Path(_SCRATCH.name)
_DIALECTS = [{}, {}, {}, {"quote": "none"}, {"quote": '"'}, {"escape": "\\"}, {"header": False, "text_columns": ("1",)}]
_HEADERS = [b"id,text\n", b"text\n", b"text,label\r\n", b"id\ttext\tlabel\n", b"id;text;\n", b"id, text\n", b""]
_READS = [{}, {}, {"labelled": True}, {"keep_all": True}]


def _saved(name, content):
    (_FOLDER / name).write_bytes(content)
    return _FOLDER / name


def _choose(options, byte):
    return options[byte % len(options)]


def csv(choices, body):
    header, dialect = _choose(_HEADERS, choices[0]), _choose(_DIALECTS, choices[1])
    options = _choose(_READS, choices[2])
    numbers = check_reading(_saved("a.csv", header + body), 1 + choices[3], ReadSettings(**dialect), **options)
    if numbers is not None:
        assert numbers == list(range(1, len(numbers) + 1))
        if header and not (dialect.get("escape") or b'"' in body):
            assert len(numbers) >= sum(any(map(bytes.isalnum, line.split())) for line in body.split(b"\n"))


def json(choices, body):
    first = _choose([b"", b'{"id": 1, "text": "a", "label": "b"}\n', b'{"text": "a"}\n'], choices[0])
    numbers = check_reading(_saved("a.json", first + body), 1 + choices[3], **_choose(_READS, choices[2]))
    if numbers is not None and first:
        assert numbers == list(range(1, 2 + sum(bool(line.strip()) for line in body.split(b"\n"))))


def text(choices, body):
    kind, encoding = _choose(["lines", "fasttext", None], choices[0]), _choose([None, "cp1252", "gbk"], choices[1])
    settings = ReadSettings(format=kind, encoding=encoding)
    numbers = check_reading(_saved("a.txt", b"a\n" + body), 1 + choices[3], settings, **_choose(_READS, choices[2]))
    if numbers is not None and not encoding:
        assert numbers == [at for at, line in enumerate([b"a", *body.split(b"\n")], 1) if line.rstrip(b"\r")]


def labels(choices, body):
    cells = body.decode(errors="replace").split("\n")
    with suppress(DocsieveError):
        read = Labelling.of(cells, _choose([None, ",", "#"], choices[0])).read(cells)
        assert len(read) == len(cells)
        for own in read:
            "".join(own or ()).encode()


SEEDS = {
    csv: ['1,"a, ""b""\nc"\n2,d\n', '1,"a\n2,b\n3,c"\n4,e,\n', 'Title\nid,text\n1,"a \\"b\\""\r\n2,c\rd\n'],
    json: [
        '{"id": -0, "text": "a\\u00e9\\ud83d", "x": [NaN, {"y": null}]}\n{"ID": "7", "Text": "b"}\n',
        '[{"data": {"text": "a"}, "annotations": [{"result": [{"from_name": "x", "value": {"choices": ["b"]}}]}]}]',
        '{"text": {"0": "a", "1": "b"}, "label": {"0": 1.0, "1": true}}',
        '{"columns": ["text", "label"], "data": [["a", 1]]}',
        '{"fields": {"text": "a"}, "responses": {"label": [{"value": "b"}]}, "x.responses": [1], "accept": []}',
    ],
    text: ["__label__a __label__b one\n\n__label__c , two\r\nthr\u00e9e\n"],
    labels: [
        '[0, 1, 0]\n[1. 0. 0.]\n["1", "0", "0"]',
        "['a', \"b\"]\n1.0\n1\na,b\n{a,b}\n('a',)",
        '{"choices": ["a"]}\n{"a": "1", "b": null}\n{"taxonomy": [["a", "b"]]}\n[{"label": "a", "score": 0.5}]',
        '[{"was_cancelled": false, "result": [{"from_name": "x", "type": "choices", "value": {"choices": ["b"]}}]}]',
    ],
}

if __name__ == "__main__":
    target = {one.__name__: one for one in SEEDS}[sys.argv[1]]
    corpus = _FOLDER / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[target]):
        for choice in range(7):
            (corpus / f"{number}-{choice}").write_bytes(bytes([choice, choice // 2, choice, 9]) + seed.encode())
    inputs = [] if any(not argument.startswith("-") for argument in sys.argv[2:]) else [str(corpus)]
    limits = ["-rss_limit_mb=2048", "-timeout=20", "-max_len=1024", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *limits, *sys.argv[2:], *inputs], lambda data: target(data[:4].ljust(4), data[4:]))
    atheris.Fuzz()
