import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docsieve.models.iigat.batches import GraphBatch
from docsieve.models.iigat.graph import SCHEMA, build_graphs
from docsieve.models.iigat.pairs import common_pairs
from iigat_reference import loop_graph

WORDS = st.integers(0, 9) | st.just(2**31 - 1)
DOCUMENTS = st.lists(st.lists(WORDS, max_size=25), max_size=6)


def build(documents, window):
    return build_graphs(pa.array(documents, pa.large_list(pa.int32())), window)


def as_loop_graphs(graphs, column="distances"):
    for graph in graphs.to_pylist():
        nodes = np.repeat(np.arange(len(graph["words"])), np.array(graph["degrees"], int)).tolist()
        yield graph["words"], list(zip(zip(nodes, graph["neighbours"], strict=True), graph[column], strict=True))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(DOCUMENTS, st.integers(1, 8) | st.just(64))
def test_graphs_equal_a_loop_over_windows(documents, window):
    assert list(as_loop_graphs(build(documents, window))) == [loop_graph(words, window) for words in documents]


@pytest.mark.parametrize(("lengths", "window"), [([300] * 40, 3), ([5, 20_000, 5], 5)])
def test_many_documents_and_the_longest_allowed_equal_the_loop(lengths, window):
    random = np.random.default_rng(0)
    documents = [random.integers(0, 10**6, length).tolist() for length in lengths]
    assert list(as_loop_graphs(build(documents, window))) == [loop_graph(words, window) for words in documents]


def test_common_pairs_get_rows_of_their_own_and_the_rest_share_by_distance():
    pairs, _ = common_pairs([build([[1, 2, 3], [2, 1]], 3), build([[4, 5]], 3)], 3, min_count=2, limit=10)
    [(words, edges)] = as_loop_graphs(pairs.with_rows(build([[2, 9, 1, 7]], 3)), "edges")
    rows = {(words[node], words[neighbour]): row for (node, neighbour), row in edges}
    assert len(pairs) == 4
    assert rows[1, 2] == rows[2, 1] == 3
    assert (rows[9, 9], rows[2, 9], rows[1, 7], rows[7, 9]) == (0, 1, 1, 2)


def test_ppmi_equals_its_definition_and_the_limit_keeps_the_commonest():
    documents = np.random.default_rng(0).integers(0, 12, (30, 5)).tolist()
    joined = Counter()
    for nodes, edges in (loop_graph(words, 3) for words in documents):
        joined.update((nodes[i], nodes[j]) for (i, j), _ in edges if i != j)
    of_word = Counter(word for word, _ in joined.elements())
    pairs, ppmi = common_pairs([SCHEMA.empty_table(), build(documents, 3)], 3, min_count=1, limit=20)
    kept = [divmod(key, 2**32) for key in pairs.keys.tolist()]
    expected = [max(math.log(joined[i, j] * joined.total() / (of_word[i] * of_word[j])), 0) for i, j in kept]
    assert ppmi.tolist() == pytest.approx([0, 0, 0, *expected], abs=1e-6)
    assert sorted(joined[pair] for pair in kept) == sorted(joined.values())[::2][-20:]


def test_a_batch_knows_each_edges_opposite():
    graphs = build([[3, 1, 2, 1], [5], [1, 5, 7]], 2)
    batch = GraphBatch.of(common_pairs([graphs], 2, 1, 10)[0].with_rows(graphs))
    assert batch.words[batch.word_of_node].tolist() == [1, 2, 3, 5, 1, 5, 7]
    assert batch.node[batch.opposite].tolist() == batch.neighbour.tolist()
    assert batch.neighbour[batch.opposite].tolist() == batch.node.tolist()
