import json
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
from docsieve.cascade.answering import Stages
from docsieve.cascade.decision import Decision, mix
from docsieve.cascade.exit_fitting import Readings, Sample, fit_cascade
from docsieve.cascade.exits import Cascade, Exit, Point
from docsieve.classifier.manifest import read_manifest
from docsieve.classifier.policy import Policy
from docsieve.cli import main
from docsieve.encoder.heads import Heads
from docsieve.encoder.runtimes import load_encoder
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.models.ngrams.model import NgramModel
from docsieve.store.location import Location

ROWS = toy.hard_rows(1500, 2)
TEXTS, TRUTH = ([row[name] for row in ROWS] for name in ("text", "label"))


def labels_of(model, texts=TEXTS, **options):
    return np.array([answer.label for answer in Classifier.load(model, **options).predict(texts)])


def stored(model):
    manifest = read_manifest(Location.of(model))
    folder = manifest.folder(Location.of(model))
    return manifest, folder, Cascade.read(folder / "cascade.json")


def test_the_cascade_equals_a_plain_loop_over_its_exits(cascade_model):
    manifest, folder, _ = stored(cascade_model)
    exits = Exit(0, 0, (2.0,), 1.0), Exit(16, 1, (0.5, 2.0), 0.8), Exit(16, 2, (0.7, 2.0), 0.6)
    policy = Policy(Cascade(exits), 1, Point(2.0, 0, 0, 0), None, False, None)
    texts = pa.array(TEXTS[:120], pa.large_string())
    found = softmax(Stages(manifest, folder, policy)(texts).logits, axis=1)

    encoder, heads = load_encoder(folder / "encoder"), Heads.read(folder / "heads.safetensors")
    words, tokenizer = NgramModel.read(folder / "evidence").logits(texts), Tokenizer(folder / "encoder", 16)
    expected, stopped = Classifier.load(cascade_model, exact=True).probabilities(texts), []
    for row, text in enumerate(TEXTS[:120]):
        for stop in exits:
            logits = 2.0 * words[row]
            if stop.layers:
                read = encoder.reader(TokenLists.of(tokenizer.ids(texts[row : row + 1])), "mean")
                logits = logits + stop.fusion[0] * heads.logits(stop.layers, read(np.arange(1), None, stop.layers))[0]
            *_, second, first = sorted(logits)
            if first - second >= 2.0 * stop.spread and (stop.layers or len(text.split()) >= 4):
                expected[row] = softmax(logits)
                stopped.append(stop)
                break
    assert set(stopped) == set(exits)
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
    manifest, folder, _ = stored(cascade_model)
    words_only = Policy(Cascade((Exit(0, 0, (2.0,), 1.0),)), 1, Point(0.0, 0, 0, 0), None, False, None)
    texts = ["refund fee", "refund fee card price" + " zzz" * 5, "refund fee card price"]
    found = softmax(Stages(manifest, folder, words_only)(pa.array(texts, pa.large_string())).logits, axis=1)
    exact = Classifier.load(cascade_model, exact=True).probabilities(texts)
    assert np.isclose(found, exact, atol=1e-6).all(axis=1).tolist() == [True, True, False]


def test_the_expected_loss_is_the_loss_on_fresh_texts():
    """Each stage sees more of the true logits, so the whole model is calibrated, as the estimate assumes."""
    random = np.random.default_rng(0)
    words, head, rest = random.normal(size=(3, 42_000, 3)) * np.array([2, 1.5, 0.7])[:, None, None]
    exact = words + head + rest
    labels, lengths = (exact + random.gumbel(size=exact.shape)).argmax(axis=1), np.full(len(exact), 50)
    seen = slice(2000)
    sample = Sample(Decision(), labels[seen], exact[seen], lengths[seen], 0 * lengths[seen], lengths[seen] < 0)
    cascade, _ = fit_cascade(
        sample, words[seen], Readings(exact[seen], {(32, 1): head[seen]}, lengths[seen], depth=6), 1
    )
    point, final = cascade.within(1), exact.copy()
    for stop in reversed(cascade.exits):
        logits = mix(stop.fusion, [head, words] if stop.layers else [words])
        stopping = stop.safety(Decision(), logits, lengths, 0 * lengths) >= point.safety
        final[stopping] = logits[stopping]
    loss = 100 * ((exact.argmax(axis=1) == labels).mean() - (final.argmax(axis=1) == labels).mean())
    assert [stop.layers for stop in cascade.exits] == [0, 1]
    assert point.work < 0.5
    assert loss == pytest.approx(point.loss, abs=0.3)


@pytest.mark.parametrize("changes", [{"model": "iigat", "iigat__epochs": 2}, {"finetune__enabled": False}])
def test_iigat_and_a_frozen_encoder_take_shortcuts_too(changes, hard_corpus, encoder, cache, tmp_path):
    result = toy.train(hard_corpus, tmp_path, encoder, cache, **changes)
    assert stored(tmp_path)[2].within(0.3).work < 0.5
    assert result.test.accuracy == (labels_of(tmp_path) == TRUTH).mean() > result.parts["exact"].accuracy - 0.01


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


def test_classifying_imports_neither_transformers_nor_pyg(cascade_model):
    script = "import sys, docsieve; docsieve.Classifier.load(sys.argv[1]).predict(['a']); print(*sys.modules)"
    found = subprocess.run([sys.executable, "-c", script, cascade_model], capture_output=True, text=True, check=True)
    assert {"onnxruntime", "transformers", "torch_geometric", "ray"} & set(found.stdout.split()) == {"onnxruntime"}
