import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

import dense_pasig as dense
from docsieve.config.loading import resolve
from docsieve.models.pasig.graph import TextGraph
from docsieve.models.pasig.inference import CachedPaSIG
from docsieve.models.pasig.task import PasigTraining, UnseenTexts
from docsieve.store.location import Location

WORDS, TEXTS, UNSEEN, WIDTH, CLASSES = 11, 14, 5, 6, 3

every_network = pytest.mark.parametrize("layer", ["gfus", "gcn", "gin", "sage"])
every_depth = pytest.mark.parametrize("depth", [1, 2, 3])


def problem(**changes):
    """A random graph with an isolated word, training text and unseen text, and a network with random weights."""
    settings = resolve({"gnn.hidden": 7, "gnn.dropout": 0}, {k.replace("__", "."): v for k, v in changes.items()})
    random = np.random.default_rng(0)
    edges = (random.random((TEXTS + UNSEEN, WORDS)) * (random.random((TEXTS + UNSEEN, WORDS)) < 0.5)).astype("f4")
    edges[:, 0] = edges[0] = edges[-1] = 0
    features = random.normal(size=(WORDS + TEXTS + UNSEEN, WIDTH)).astype("f4")
    labels = random.integers(CLASSES, size=TEXTS + UNSEEN)
    graph = TextGraph.build(csr_array(edges[:TEXTS]), settings.graph.degree)
    unseen = UnseenTexts(features[-UNSEEN:], csr_array(edges[TEXTS:]), labels[TEXTS:])
    task = PasigTraining(settings, graph, features[:-UNSEEN], labels[:TEXTS], CLASSES, unseen)
    for weight in task.model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return task, dense.adjacency(edges[:TEXTS], edges[TEXTS:], settings.graph.degree), features


def assert_same_loss_and_gradients(task, rows, expected_logits):
    weights = list(task.model.parameters())
    labels = torch.as_tensor(task.labels[rows], device=expected_logits.device)
    expected = torch.nn.functional.cross_entropy(expected_logits, labels, reduction="sum")
    (found,) = task.losses(rows, seed=1)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, weights) for x in (found, expected)), atol=1e-4, rtol=1e-4)


@every_network
@every_depth
def test_the_fast_layers_equal_their_dense_equations_gradients_included(layer, depth):
    task, a, features = problem(gnn__layer=layer, gnn__depth=depth)
    for rows in (np.arange(TEXTS), np.array([9, 0, 4])):
        assert_same_loss_and_gradients(task, rows, dense.forward(task.model, a, features, WORDS)[WORDS + rows])


@every_network
@every_depth
@pytest.mark.parametrize("degree", ["in", "out"])
def test_cached_inference_equals_the_full_forward_pass_of_equation_13(layer, depth, degree, tmp_path):
    task, a, features = problem(gnn__layer=layer, gnn__depth=depth, graph__degree=degree)
    expected = dense.forward(task.model, a, features, WORDS)[-UNSEEN:]
    torch.testing.assert_close(task.validation_logits(np.arange(UNSEEN)), expected, atol=1e-4, rtol=1e-4)
    task.write(file := Location.of(tmp_path / "network"))
    in_numpy = CachedPaSIG.read(file, task.cached().description).states(task.validation.features, task.validation.edges)
    np.testing.assert_allclose(in_numpy, expected.detach().cpu(), atol=1e-4, rtol=1e-4)


def test_sampling_more_neighbours_than_there_are_gives_the_whole_graph():
    task, a, features = problem(model="pasig-s", gnn__k1=99, gnn__k2=99)
    expected = dense.forward(task.model, a, features, WORDS)
    torch.testing.assert_close(task.validation_logits(np.arange(UNSEEN)), expected[-UNSEEN:], atol=1e-4, rtol=1e-4)
    assert_same_loss_and_gradients(task, np.arange(TEXTS), expected[WORDS:-UNSEEN])


def test_a_sampled_step_equals_the_dense_equations_on_k1_words_a_text_and_k2_texts_a_word():
    task, _, features = problem(model="pasig-s", gnn__k1=2, gnn__k2=3)
    nodes = np.arange(WORDS + TEXTS)
    sampled = task.sampler.rows(nodes, np.where(nodes < WORDS, 3, 2), seed=1).toarray()
    assert (sampled[:WORDS] > 0).sum(1).max() == 3
    assert (sampled[WORDS:] > 0).sum(1).max() == 2
    a, rows = torch.from_numpy(sampled + np.diag(task.graph.scale**2)), np.array([3, 8])
    assert_same_loss_and_gradients(task, rows, dense.forward(task.model, a, features[:-UNSEEN], WORDS)[WORDS + rows])
