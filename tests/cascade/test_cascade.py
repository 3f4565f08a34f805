import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax

import toy
from docsieve import Classifier
from docsieve.cascade.answering import Route, answer
from docsieve.cascade.decision import Decision
from docsieve.cascade.exit_fitting import Readings, Sample, fit_cascade
from docsieve.cascade.exits import Cascade, Exit
from docsieve.cascade.mix import Mix
from docsieve.cascade.sources import Sources
from docsieve.classifier.manifest import read_manifest
from docsieve.cli import main
from docsieve.encoder.heads import Heads
from docsieve.encoder.runtimes import load_encoder
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.models.ngrams.model import NgramModel
from docsieve.store.location import Location
from docsieve.text.words import split_words

ROWS = toy.hard_rows(1500, 2)
TEXTS, TRUTH = ([row[name] for row in ROWS] for name in ("text", "label"))
WORDS_EXIT = Exit(0, 0, Mix({"words": 2.0}), 1.0)


def labels_of(model, texts=TEXTS, **options):
    return np.array([answer.label for answer in Classifier.load(model, **options).predict(texts)])


def stored(model):
    manifest = read_manifest(Location.of(model))
    folder = manifest.folder(Location.of(model))
    return manifest, folder, Cascade.from_json((folder / "cascade.json").read_json())


def through(model, exits, safety, texts):
    manifest, folder, _ = stored(model)
    route = Route(exits, safety, 0, manifest.mix)
    files = {info.base_name: folder / info.base_name for info in folder.listing()}
    sources = Sources(files, manifest.sources, route.source_names)
    batch = sources.batch(pa.array(texts, pa.large_string()))
    return softmax(answer(batch, sources, route, manifest.decision, 3).logits, axis=1)


def test_the_cascade_equals_a_plain_loop_over_its_exits(cascade_model):
    folder, texts = stored(cascade_model)[1], pa.array(TEXTS[:120], pa.large_string())
    early = [Exit(16, n, Mix({f"encoder 16 {n}": w, "words": 2.0}), s) for n, w, s in [(1, 0.5, 0.8), (2, 0.7, 0.6)]]
    exits = WORDS_EXIT, *early
    found = through(cascade_model, exits, 2.0, TEXTS[:120])

    encoder, heads = load_encoder(folder / "encoder"), Heads.read(folder / "heads.safetensors")
    words, tokenizer = NgramModel.read(folder / "ngrams").logits(split_words(texts)), Tokenizer(folder / "encoder", 16)
    expected, stopped = Classifier.load(cascade_model, exact=True).probabilities(texts), []
    for row, text in enumerate(TEXTS[:120]):
        for stop in exits:
            logits = 2.0 * words[row]
            if stop.layers:
                read = encoder.reader(TokenLists.of(tokenizer.ids(texts[row : row + 1])), "mean")
                logits = (
                    logits
                    + stop.mix.weights[f"encoder 16 {stop.layers}"]
                    * heads.logits(stop.layers, read(np.arange(1), None, stop.layers))[0]
                )
            *_, second, first = sorted(logits)
            if first - second >= 2.0 * stop.spread and (stop.layers or len(text.split()) >= 4):
                expected[row] = softmax(logits)
                stopped.append(stop.layers)
                break
    assert set(stopped) == {0, 1, 2}
    assert len(stopped) < 120
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_default_saves_work_within_its_budget_and_is_what_the_metrics_report(cascade_model):
    reported = json.loads((cascade_model / "metrics.json").read_text())
    default, exact = ((labels_of(cascade_model, exact=exact) == TRUTH).mean() for exact in (False, True))
    assert (default, exact) == (reported["test"]["accuracy"], reported["parts"]["exact"]["accuracy"])
    assert exact - default < 0.01
    cascade = stored(cascade_model)[2]
    assert cascade.int8
    assert cascade.within(0.3).work < min(cascade.curve[0].work, 0.5)
    assert reported["parts"]["default"]["core_hours_per_million"] > 0


def test_a_budget_of_zero_is_exact_and_a_large_one_is_not(cascade_model):
    exact, none, large = (
        Classifier.load(cascade_model, **options).probabilities(TEXTS[:200])
        for options in ({"exact": True}, {"budget": 0}, {"budget": 5})
    )
    np.testing.assert_array_equal(none, exact)
    assert np.abs(large - exact).max() > 0.05


@pytest.mark.parametrize("threads", [1, 3])
def test_a_shortcut_does_not_depend_on_the_batch_or_the_threads(threads, cascade_model, monkeypatch):
    classifier = Classifier.load(cascade_model, explain=True, precision=0.9)
    alone = [classifier.predict([text])[0] for text in [*TEXTS[:40], "😀", "late box " * 5000]]
    monkeypatch.setattr(pa, "cpu_count", lambda: threads)
    together = classifier.predict([*TEXTS[:40], "😀", "late box " * 5000, *TEXTS])
    for one, other in zip(alone, together, strict=False):
        assert one == replace(other, confidence=pytest.approx(other.confidence, abs=1e-5))


def test_a_text_with_few_known_words_never_stops_at_the_words(cascade_model):
    texts = ["refund fee", "refund fee card price" + " zzz" * 5, "refund fee card price"]
    found = through(cascade_model, (WORDS_EXIT,), 0.0, texts)
    exact = Classifier.load(cascade_model, exact=True).probabilities(texts)
    assert np.isclose(found, exact, atol=1e-6).all(axis=1).tolist() == [True, True, False]


def test_the_expected_loss_is_the_loss_on_fresh_texts():
    """Each stage sees more of the true logits, so the whole model is calibrated, as the estimate assumes."""
    random = np.random.default_rng(0)
    words, head, rest = random.normal(size=(3, 42_000, 3)) * np.array([2, 1.5, 0.7])[:, None, None]
    exact = words + head + rest
    labels, lengths = (exact + random.gumbel(size=exact.shape)).argmax(axis=1), np.full(len(exact), 50)
    seen = slice(2000)
    sample = Sample(Decision(), labels[seen], exact[seen], lengths[seen], 0 * lengths[seen], np.ones(len(labels))[seen])
    logits, costs = {"words": words[seen], "encoder 32 1": head[seen]}, {"words": (0, 0), "encoder 32 1": (32, 1)}
    cascade = fit_cascade(sample, Readings(exact[seen], logits, costs, lengths[seen], depth=6), 1)
    point, final = cascade.within(1), exact.copy()
    for stop in reversed(cascade.exits):
        logits = stop.mix({"encoder 32 1": head, "words": words})
        stopping = stop.safety(Decision(), logits, lengths, 0 * lengths) >= point.safety
        final[stopping] = logits[stopping]
    loss = 100 * ((exact.argmax(axis=1) == labels).mean() - (final.argmax(axis=1) == labels).mean())
    assert [stop.layers for stop in cascade.exits] == [0, 1]
    assert point.work < 0.5
    assert loss == pytest.approx(point.loss, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"model": "iigat", "iigat__epochs": 2}, {"finetune__enabled": False}])
def test_iigat_and_a_frozen_encoder_take_shortcuts_too(changes, hard_corpus, encoder, cache, tmp_path):
    result = toy.train(hard_corpus, tmp_path, encoder, cache, **changes)
    assert stored(tmp_path)[2].within(0.3).work < 0.5
    assert result.test.accuracy == (labels_of(tmp_path) == TRUTH).mean() > result.parts["exact"].accuracy - 0.01


@pytest.mark.slow
@pytest.mark.cpu
def test_nothing_of_the_test_split_reaches_a_threshold(encoder, tmp_path):
    for seed in (2, 3):
        splits = {"train": toy.hard_rows(200), "validation": toy.hard_rows(150, 1), "test": toy.hard_rows(50, seed)}
        toy.train(
            toy.write_corpus(tmp_path / f"data{seed}", **splits), tmp_path / str(seed), encoder, tmp_path / f"c{seed}"
        )
    assert "cascade.json" in stored(tmp_path / "2")[0].files
    assert (tmp_path / "2/config.json").read_text() == (tmp_path / "3/config.json").read_text()


def test_exact_and_default_results_are_not_mixed_unasked_and_neither_is_drift(
    cascade_model, hard_corpus, tmp_path, capsys
):
    command = [
        "classify",
        str(cascade_model),
        str(hard_corpus / "test.parquet"),
        "--out",
        str(tmp_path),
        "--fail-on-drift",
    ]
    assert main(command) == 0
    assert main([*command, "--exact"]) == 2
    assert "budget was 0.3, now not set" in capsys.readouterr().err
    assert main([*command, "--exact", "--reclassify"]) == 0
    assert pq.read_table(tmp_path / "predictions")["label"].to_pylist() == labels_of(cascade_model, exact=True).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("options", "expected"), [("exact=True", {"onnxruntime"}), ("budget=100", set())])
@pytest.mark.cpu
def test_predicting_imports_nothing_that_only_training_needs(options, expected, cascade_model):
    script = (
        f"import sys, docsieve; docsieve.Classifier.load(sys.argv[1], {options}).predict(['a']); print(*sys.modules)"
    )
    found = subprocess.run([sys.executable, "-c", script, cascade_model], capture_output=True, text=True, check=True)
    heavy = {"onnxruntime", "torch", "transformers", "torch_geometric", "ray", "sklearn", "numba", "pandas"}
    assert heavy & set(found.stdout.split()) == expected


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["model", "cascade_model"])
def test_a_budget_of_100_answers_every_text_from_the_ngrams_without_the_encoder(fixture, request, tmp_path):
    copy = shutil.copytree(request.getfixturevalue(fixture), tmp_path / "model")
    shutil.rmtree(next(copy.glob("weights-*/encoder")))
    texts = [*TEXTS[:50], "refund", "zzz 😀"]
    margins = NgramModel.read(stored(copy)[1] / "ngrams").logits(split_words(pa.array(texts)))
    assert Classifier.load(copy, budget=100).probabilities(texts).argmax(1).tolist() == margins.argmax(1).tolist()
