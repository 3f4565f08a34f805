import json

import numpy as np
import pytest
from scipy.sparse import csr_array

import toy
from docsieve.models.pasig.graph import TextGraph
from docsieve.models.pasig.statistics import GraphStatistics
from docsieve.report import tsne


def test_the_statistics_equal_their_definitions():
    random = np.random.default_rng(0)
    M = (random.random((120, 40)) * (random.random((120, 40)) < 0.05)).astype(np.float32)
    labels = random.integers(0, 3, 120)
    found = GraphStatistics.of(TextGraph.build(csr_array(M), "in"), labels, k1=1000, k2=1000, seed=0)

    edges = 2 * np.count_nonzero(M)
    assert (found.texts, found.words, found.edges, found.density) == (120, 40, edges, edges / 160**2)
    low, high = np.percentile([*M.sum(axis=0), *M.sum(axis=1)], [25, 75])
    assert found.degree_iqr == pytest.approx(high - low, rel=1e-4)
    assert [(kind.kind, kind.edges) for kind in found.kinds] == [("text-word", edges)]
    assert found.kinds[0].mean_weight == pytest.approx(M[M > 0].mean(), rel=1e-4)
    reached = [[other for other in range(120) if other != text and M[text] @ M[other]] for text in range(120)]
    share = np.mean([np.mean(labels[others] == labels[text]) for text, others in enumerate(reached) if others])
    assert found.same_label == pytest.approx(share) == found.same_label_sampled


def test_sampling_by_weight_raises_the_same_label_share():
    labels = np.arange(60) % 3
    M = np.column_stack([np.full(60, 0.01), np.eye(3)[labels]])  # One word that all have, and one for each class.
    found = GraphStatistics.of(TextGraph.build(csr_array(M), "in"), labels, k1=1, k2=5, seed=0)
    assert found.same_label == pytest.approx(19 / 59) and found.same_label_sampled > 0.9


def test_the_extras_are_off_by_default(model):
    metrics = json.loads((model / "metrics.json").read_text())
    assert metrics["graph"] is metrics["text_edges"] is None and "t-SNE" not in (model / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("depth", [1, 2])
def test_the_extras_reach_the_report_and_labels_stay_text(depth, encoder, cache, tmp_path):
    names = {"billing": "$x^$", "login": "<script>", "shipping": "_运输\n\\frac"}
    rows = [{**row, "label": names[row["label"]]} for row in toy.rows(160)]
    data = toy.write_corpus(tmp_path / "data", train=rows[:120], test=rows[120:])
    report = {"report__graph": True, "report__tsne": True, "report__tsne_texts": 30}
    result = toy.train(data, tmp_path / "model", encoder, cache, finetune__enabled=False, gnn__depth=depth, **report)

    page = (tmp_path / "model/report.html").read_text()
    assert "t-SNE of 30 test texts" in page and "<title>$x^$" in page and "<script>" not in page
    graph = json.loads((tmp_path / "model/metrics.json").read_text())["graph"]
    assert graph["texts"] == result.rows["train"] and f"{graph['edges']:,} edges" in page


@pytest.mark.slow
def test_iigat_gets_the_plot_too(corpus, encoder, cache, word_vectors, tmp_path, caplog):
    changes = {"words__vectors": str(word_vectors), "iigat__epochs": 1, "report__tsne": True, "report__graph": True}
    result = toy.train(corpus, tmp_path / "model", encoder, cache, model="iigat", report__tsne_texts=20, **changes)
    assert "t-SNE of 20 test texts" in (tmp_path / "model/report.html").read_text()
    assert result.graph is None and "report.graph describes PaSIG" in caplog.text


def test_the_sample_keeps_each_vector_with_its_label():
    classes = np.random.default_rng(0).integers(0, 2, 500)
    vectors = np.random.default_rng(1).normal(50 * classes[:, None], 1, (500, 4))
    clusters = tsne.tsne_plot(np.array_split(vectors, 7), list(map(str, classes)), most=60, seed=0).clusters
    points = np.concatenate([cluster.points for cluster in clusters])
    labels = np.array([cluster.label for cluster in clusters for _ in cluster.points])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert len(points) == 60 and (labels[distances.argsort()[:, 1]] == labels).all()


def test_equal_vectors_and_more_classes_than_symbols_are_plotted():
    plot = tsne.tsne_plot([np.zeros((110, 1), np.float32)], list(map(str, range(110))), most=110, seed=0)
    assert (plot.texts, len(plot.clusters), len(plot.rarer)) == (110, 100, 10) and np.isfinite(plot.rarer).all()
