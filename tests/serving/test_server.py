import csv
import json
import os
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from huggingface_hub import InferenceClient, constants
from huggingface_hub.errors import HfHubHTTPError
from prometheus_client.parser import text_string_to_metric_families

import toy
from docsieve import Classifier
from docsieve.classifier.manifest import read_manifest
from docsieve.cli import main
from docsieve.serving import batcher
from docsieve.serving.protocol import MAX_BODY_BYTES, MAX_TEXTS_IN_A_REQUEST
from docsieve.store.location import Location

STORED = Path(__file__).parents[1] / "stored"
MODEL, SEVERAL = STORED / "format-3/pasig", STORED / "format-2/several"
JSON = {"Content-Type": "application/json"}
SECRET = "jane.doe@example.com"


@pytest.fixture(scope="module")
def client(serving):
    with serving(MODEL) as client:
        yield client


@pytest.fixture
def hub_client(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)  # Offline, it refuses loopback too.
    return lambda client, token="unused": InferenceClient(model=str(client.base_url), token=token)


@pytest.fixture
def held(monkeypatch):
    """Keeps the model busy with the text "hold" until `released`, fails on `SECRET`, and notes each batch."""
    classify, batches, released = Classifier.classify, [], threading.Event()

    def holding(self, texts):
        batches.append(texts.to_pylist())
        if "hold" in batches[-1]:
            released.wait(30)
        if SECRET in batches[-1]:
            raise ValueError(f"Cannot read {SECRET}")
        return classify(self, texts)

    monkeypatch.setattr(Classifier, "classify", holding)
    yield batches, released
    released.set()


def ask(client, inputs, **parameters):
    return client.post("/", json={"inputs": inputs, "parameters": parameters})


def metric(client, name, **labels):
    samples = (
        sample for family in text_string_to_metric_families(client.get("/metrics").text) for sample in family.samples
    )
    return sum(sample.value for sample in samples if sample.name == name and sample.labels == labels)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def model_id(folder):
    return read_manifest(Location.of(folder)).model_id


def switch(live, model):
    """As a promotion does: the weights first, and then config.json in one step."""
    shutil.copytree(model, live, dirs_exist_ok=True, ignore=lambda folder, _: ["config.json"] * (folder == str(model)))
    (Location.of(live) / "config.json").write_bytes((model / "config.json").read_bytes())


def test_hugging_faces_client_works_unchanged(client, hub_client):
    text, classifier = "please refund the invoice", Classifier.load(MODEL)
    scores = hub_client(client).text_classification(text)
    expected = dict(zip(classifier.labels, classifier.probabilities([text])[0], strict=True))
    assert {one.label: one.score for one in scores} == pytest.approx(expected, abs=1e-6)
    assert [one.label for one in scores] == sorted(expected, key=expected.get, reverse=True)
    assert hub_client(client).text_classification(text, top_k=2, function_to_apply="softmax") == scores[:2]
    with pytest.raises(HfHubHTTPError, match="Text 0 is blank"):
        hub_client(client).text_classification(" ")


@pytest.mark.slow
def test_the_answers_are_those_of_classify(serving, tmp_path):
    texts = [row["text"] for row in toy.hard_rows(60)] + ["  退款 Refund\n", "<p>my <b>parcel</b> is late</p>"]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([text] for text in texts)])
    out = str(tmp_path / "out")
    assert main(["classify", str(MODEL), str(tmp_path / "in.csv"), "--out", out, "--precision", "0.9"]) == 0
    assert main(["export", out, str(tmp_path / "out.jsonl")]) == 0
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    with serving(MODEL, precision=0.9) as client, ThreadPoolExecutor(8) as pool:
        together = [ranking[0] for ranking in ask(client, texts).json()]
        apart = list(pool.map(lambda text: ask(client, text).json()[0][0], texts))
    assert {row["abstained"] for row in rows} == {True, False}
    for found in (together, apart):
        assert [(one["label"], one["abstained"]) for one in found] == [(row["label"], row["abstained"]) for row in rows]
        assert [one["score"] for one in found] == pytest.approx([row["confidence"] for row in rows], abs=1e-3)


def test_the_label_of_other_stands_before_the_classes(serving, model):
    texts = ["please refund the invoice", "qzx wvk 1987 zzyzx jjq"]
    with serving(model, other="none of these") as client:
        own, foreign = ask(client, texts).json()
    assert (own[0]["label"], foreign[0]["label"], len(own), len(foreign)) == ("billing", "none of these", 3, 4)
    assert foreign[0]["score"] == pytest.approx(Classifier.load(model, other="x").predict(texts)[1].confidence)


def test_with_several_labels_the_given_ones_are_marked(serving):
    texts = [row["text"] for row in toy.tagged_rows(20)]
    with serving(SEVERAL) as client:
        rankings = ask(client, texts, function_to_apply="sigmoid").json()
    given = [[one["label"] for one in ranking if one["predicted"]] for ranking in rankings]
    assert given == [answer.label for answer in Classifier.load(SEVERAL).predict(texts)]
    assert set(map(len, given)) >= {1, 2} and set(map(len, rankings)) == {3}


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"", 422, "Send JSON such as"),
        (b'{"inputs": ', 422, "JSON decode error"),
        (b'{"inputs": "\xff"}', 400, "parsing the body"),
        ({"text": SECRET}, 422, "inputs: Field required"),
        ({"inputs": {SECRET: 1}}, 422, "inputs: Input should be a valid string"),
        ({"inputs": []}, 422, "empty list"),
        ({"inputs": [SECRET, "\u200b"]}, 422, "Text 1 is blank"),
        ({"inputs": SECRET, "parameters": {"top_k": 0}}, 422, "parameters.top_k"),
        ({"inputs": SECRET, "parameters": {"function_to_apply": "sigmoid"}}, 422, "calibrated for softmax"),
        ({"inputs": ["a"] * (MAX_TEXTS_IN_A_REQUEST + 1)}, 413, "1024 texts"),
    ],
)
def test_a_bad_request_is_told_why_and_is_not_quoted(client, body, status, says):
    response = client.post("/", content=body if isinstance(body, bytes) else json.dumps(body), headers=JSON)
    assert response.status_code == status and says in response.json()["error"] and SECRET not in response.text


def test_half_a_character_and_a_huge_top_k_are_answered(client):
    body = json.dumps({"inputs": "refund \ud83d", "parameters": {"top_k": 10**30}})
    assert len(client.post("/", content=body, headers=JSON).json()[0]) == 3


@pytest.mark.parametrize("chunked", [False, True])
def test_the_limit_on_a_body_is_exact(client, chunked):
    def status(size):
        body = b'{"inputs": "refund"}'.ljust(size)
        return client.post("/", content=iter([body]) if chunked else body, headers=JSON).status_code

    assert (status(MAX_BODY_BYTES), status(MAX_BODY_BYTES + 1)) == (200, 413)


@pytest.mark.parametrize(("limit", "value"), [("MAX_QUEUED_TEXTS", 3), ("MAX_QUEUED_CHARACTERS", 20)])
def test_waiting_requests_form_one_batch_and_a_full_queue_refuses(client, held, monkeypatch, limit, value):
    batches, released = held
    monkeypatch.setattr(batcher, limit, value)
    with ThreadPoolExecutor(4) as pool:
        pool.submit(ask, client, "hold")
        wait_for(lambda: batches)
        waiting = [pool.submit(ask, client, texts) for texts in (["refund", "parcel"], ["password"])]
        wait_for(lambda: metric(client, "docsieve_queued_texts") == 3)
        refused = ask(client, "late")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1") and client.get("/health").is_success
        released.set()
    labels = [[ranking[0]["label"] for ranking in one.result().json()] for one in waiting]
    assert labels == [["billing", "shipping"], ["login"]] and list(map(len, batches)) == [1, 3]
    assert ask(client, "late").is_success


def test_a_text_that_breaks_the_model_fails_alone_and_is_not_logged(serving, held, caplog):
    batches, released = held
    caplog.set_level("DEBUG", "uvicorn")
    with serving(MODEL) as client, ThreadPoolExecutor(3) as pool:
        pool.submit(ask, client, "hold")
        wait_for(lambda: ["hold"] in batches)
        waiting = [pool.submit(ask, client, text) for text in (SECRET, "refund")]
        wait_for(lambda: metric(client, "docsieve_queued_texts") == 2)
        released.set()
        assert [one.result().status_code for one in waiting] == [500, 200]
        client.get("/", params={"inputs": SECRET})
        assert "ValueError" in caplog.text
        assert "jane.doe" not in caplog.text + waiting[0].result().text + client.get("/metrics").text


def test_health_metrics_and_the_description(client):
    def counts():
        requests = [metric(client, "docsieve_requests_total", status=status) for status in ("200", "422")]
        return [*requests, metric(client, "docsieve_predictions_total", label="billing")]

    before = counts()
    ask(client, ["refund invoice", "card fee"])
    ask(client, "")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 2]
    assert client.get("/health").json() == {"status": "ok", "model": model_id(MODEL)}
    assert metric(client, "docsieve_model_info", id=model_id(MODEL)) == 1
    assert {"200", "413", "422", "429"} <= client.get("/openapi.json").json()["paths"]["/"]["post"]["responses"].keys()


@pytest.mark.slow
def test_a_new_model_takes_over_without_a_failed_request(serving, tmp_path):
    live, stop, responses = shutil.copytree(MODEL, tmp_path / "live"), threading.Event(), []

    def keep_asking():
        while not stop.wait(0.01):
            responses.append(ask(client, "refund the invoice"))

    with serving(live) as client, ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for model in (MODEL, SEVERAL, MODEL):
                switch(live, model)
                wait_for(lambda model=model: responses and responses[-1].headers.get("X-Model-Id") == model_id(model))
        finally:
            stop.set()
        assert [asker.result() for asker in askers] == [None, None]
    found = {(one.status_code, one.headers["X-Model-Id"], "predicted" in one.json()[0][0]) for one in responses}
    assert found == {(200, model_id(MODEL), False), (200, model_id(SEVERAL), True)}


def test_a_model_that_fails_to_load_takes_over_only_once_it_is_whole(serving, tmp_path, caplog):
    live = shutil.copytree(MODEL, tmp_path / "live")
    with serving(live) as client:
        shutil.rmtree(next(live.glob("weights-*")))
        shutil.copy(SEVERAL / "config.json", live)
        wait_for(lambda: metric(client, "docsieve_model_stale"))
        response = ask(client, [row["text"] for row in toy.hard_rows(50)])
        assert response.headers["X-Model-Id"] == model_id(MODEL) and "failed to load" in caplog.text
        switch(live, SEVERAL)
        wait_for(lambda: not metric(client, "docsieve_model_stale"))
        assert ask(client, "refund").headers["X-Model-Id"] == model_id(SEVERAL)


def test_a_switched_link_is_followed(serving, tmp_path):
    (tmp_path / "live").symlink_to(MODEL)
    (tmp_path / "next").symlink_to(SEVERAL)
    with serving(tmp_path / "live") as client:
        (tmp_path / "next").replace(tmp_path / "live")
        wait_for(lambda: client.get("/health").json()["model"] == model_id(SEVERAL))


def test_a_token_guards_all_but_health(serving, hub_client):
    with serving(MODEL, token="s3cret") as client:
        for wrong in (b"", b"Bearer", b"Bearer s3cre", b"Basic s3cret", b"Bearer s3cr\xe9t"):
            assert client.post("/", json={"inputs": "a"}, headers={"Authorization": wrong}).status_code == 401
        assert [client.get(path).status_code for path in ("/metrics", "/openapi.json", "/health")] == [401, 401, 200]
        assert hub_client(client, "s3cret").text_classification("refund the invoice")[0].label == "billing"
        headers = {"Authorization": "Bearer s3cret", "Host": "classifier.example"}
        assert client.get("/openapi.json", headers=headers).json()["security"] == [{"token": []}]


def test_without_a_token_only_loopback_names_are_answered(client):
    names = ["localhost:1", "[::1]:1", "127.0.0.1", "localhost.example", "["]
    statuses = [client.post("/", json={"inputs": "a"}, headers={"Host": name}).status_code for name in names]
    assert statuses == [200, 200, 200, 403, 403]


@pytest.mark.parametrize("token", ["", " \n"])
@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_any_address_but_loopback_needs_a_token(host, token, monkeypatch, capsys):
    monkeypatch.setenv("DOCSIEVE_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It would have listened."))
    assert main(["serve", str(MODEL), "--host", host]) == 2
    assert "Set DOCSIEVE_TOKEN" in capsys.readouterr().err


def test_a_wrong_port_or_model_gets_one_message(client, tmp_path, capsys):
    cases = [(MODEL, client.base_url.port, "Cannot listen"), (MODEL, 70000, "no port"), (tmp_path, 0, "no model at")]
    for model, port, says in cases:
        assert main(["serve", str(model), "--port", str(port)]) == 2
        assert says in capsys.readouterr().err


def test_sigterm_lets_the_requests_in_hand_finish(held, monkeypatch):
    batches, released = held
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: listener)
    monkeypatch.delenv("DOCSIEVE_TOKEN", raising=False)

    def stop():
        wait_for(lambda: ["hold"] in batches)
        os.kill(os.getpid(), signal.SIGTERM)
        wait_for(lambda: listener.fileno() < 0)
        released.set()

    with ThreadPoolExecutor(2) as pool:
        response = pool.submit(httpx2.post, url, json={"inputs": "hold"}, timeout=30, trust_env=False)
        pool.submit(stop)
        assert main(["serve", str(MODEL)]) == 0
    assert response.result().status_code == 200
