"""PaSIG's graph of words and texts (Eq. 3), normalised as D^-1/2 A D^-1/2.

Nodes are numbered words first, then training texts. In every matrix here a row receives and a column sends, which is
the transpose of the paper's layout. Self-loops are kept apart from the edges, so that sampling never drops one.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import block_array, csr_array, hstack

from docsieve.text.vocabulary import Vocabulary

Degree = Literal["in", "out"]


@dataclass(frozen=True)
class TextGraph:
    edges: csr_array
    """[nodes, nodes], normalised, without self-loops."""
    scale: np.ndarray
    """Each node's D^-1/2. Its square is the weight of the node's self-loop."""
    words: int

    @classmethod
    def build(
        cls,
        text_word: csr_array,
        degree: Degree,
        word_word: csr_array | None = None,
        text_text: csr_array | None = None,
    ) -> TextGraph:
        """From the paper's M [texts, words], and its optional N and G."""
        texts, words = text_word.shape
        word_word = csr_array((words, words), dtype=np.float32) if word_word is None else word_word
        text_text = csr_array((texts, texts), dtype=np.float32) if text_text is None else text_text
        edges = block_array([[word_word, text_word.T.tocsr()], [text_word, text_text]], format="csr", dtype=np.float32)
        scale = (1 + edges.sum(axis=1 if degree == "in" else 0)) ** np.float32(-0.5)
        _rescale(edges, scale, scale)
        return cls(edges, scale, words)

    @property
    def texts(self) -> int:
        return len(self.scale) - self.words


def text_word_edges(vocabulary: Vocabulary, counts: csr_array, enabled: bool) -> csr_array:
    """The paper's M or P: TF-IDF weights, or no edges for the ablation without the graph."""
    return vocabulary.tfidf(counts) if enabled else csr_array(counts.shape, dtype=np.float32)


def edges_into_texts(vocabulary: Vocabulary, counts: csr_array, enabled: bool, similar: csr_array | None) -> csr_array:
    """[unseen texts, senders]: the paper's P and, when there are text-text edges, its F beside it."""
    edges = text_word_edges(vocabulary, counts, enabled)
    return edges if similar is None else hstack([edges, similar], "csr")


def attach(edges: csr_array, sender_scale: np.ndarray, degree: Degree) -> tuple[csr_array, np.ndarray]:
    """Normalise the edges into unseen texts (the paper's P), and give those texts' self-loop weights.

    An unseen text sends to nothing but itself, so its out-degree is 1. The senders keep their training degrees, so
    that one unseen text does not affect another.
    """
    received = edges.sum(axis=1) if degree == "in" else np.zeros(edges.shape[0], np.float32)
    scale = (1 + received) ** np.float32(-0.5)
    edges = edges.copy()
    _rescale(edges, scale, sender_scale)
    return edges, scale**2


def _rescale(edges: csr_array, rows: np.ndarray, columns: np.ndarray) -> None:
    edges.data *= np.repeat(rows, np.diff(edges.indptr))
    edges.data *= columns[edges.indices]
