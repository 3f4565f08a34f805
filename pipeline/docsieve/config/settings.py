"""Everything that decides what `train` produces. The defaults are the `balanced` preset."""

from typing import Literal

from pydantic import Field

from docsieve.config.base import Section
from docsieve.config.encoder import EncoderSettings, FineTuneSettings
from docsieve.config.reading import ReadSettings
from docsieve.config.splits import SplitSettings
from docsieve.models.iigat.settings import IigatSettings


class WordSettings(Section):
    """Which words become nodes."""

    nodes: Literal["words", "tokens"] = "words"
    """PaSIG's nodes are whole words, or the encoder's tokens."""
    min_count: int = Field(default=5, ge=1)
    """A word must occur this often in the training split."""
    max_words: int = Field(default=30_000, ge=1)
    """Only this many of the most frequent words are kept."""
    stop_words: str | None = None
    """Leave these out of the graph: a language of NLTK's stop word corpus, or a file with one word per line."""
    vectors: str | None = None
    """A GloVe or word2vec text file. Its vectors take the place of the encoder."""


class GraphSettings(Section):
    """PaSIG's graph."""

    enabled: bool = True
    """When false, there are no edges and no word evidence: each text is classified from its own vector."""
    degree: Literal["in", "out"] = "out"
    """Which degree normalises the edges."""


class WordEdgeSettings(Section):
    """Edges between words that occur near each other, weighted by PMI (PaSIG's Appendix F)."""

    enabled: bool = False
    """Add them to PaSIG's graph."""
    window: int = Field(default=20, ge=2, le=200)
    """The length of the sliding window, in words of the vocabulary."""
    neighbours: int | None = Field(default=200, ge=1)
    """A word receives from at most this many words, those with the highest PMI. null keeps every positive PMI."""


class TextEdgeSettings(Section):
    """Edges into each text from its most similar training texts (PaSIG's Appendix G)."""

    enabled: bool = False
    """Add them to PaSIG's graph. Each text then goes through a second encoder."""
    encoder: str | None = Field(default=None, min_length=1)
    """The sentence encoder that is fine-tuned to measure similarity. By default, `encoder.name`."""
    neighbours: int = Field(default=10, ge=1, le=1000)
    """A text receives from this many training texts."""
    clusters: int | None = Field(default=None, ge=1)
    """The number of K-means clusters that pairs are drawn from. By default, the number of classes."""
    pairs: int = Field(default=4000, ge=2)
    """The most pairs of texts to fine-tune on. Half of them share a label."""
    epochs: int = Field(default=2, ge=1)
    """Passes over the pairs. The best on validation is kept."""
    learning_rate: float | None = Field(default=None, gt=0)
    """By default it follows the encoder's size, as `finetune.learning_rate` does."""
    batch_size: int = Field(default=8, ge=1)
    """Pairs per step, over all workers."""


class GnnSettings(Section):
    """PaSIG's network and its training."""

    layer: Literal["gfus", "gcn", "gin", "sage"] = "gfus"
    """The kind of layer."""
    depth: int = Field(default=2, ge=1, le=16)
    """The number of layers."""
    hidden: int = Field(default=256, ge=1)
    """The width between layers."""
    dropout: float = Field(default=0.5, ge=0, lt=1)
    """Dropout between layers."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """Adam's learning rate."""
    epochs: int = Field(default=200, ge=1)
    """The most epochs."""
    patience: int | None = Field(default=30, ge=1)
    """Stop after this many steps (whole epochs, and at least two) without a better validation score."""
    k1: int = Field(default=5, ge=1)
    """PaSIG-S: neighbours sampled for a text."""
    k2: int = Field(default=5, ge=1)
    """PaSIG-S: neighbours sampled for a word."""
    batch_size: int = Field(default=512, ge=1)
    """PaSIG-S: texts per step, over all workers."""


class EvidenceSettings(Section):
    """Class scores on word nodes, which reach a text along its TF-IDF edges and are mixed with the network's."""

    enabled: bool = True
    """When false, the network answers alone, as in the papers."""
    pair_weight: float = Field(default=0.5, ge=0)
    """The weight of an edge to a pair of adjacent words, relative to a word's. 0 leaves pairs out."""
    gram_weight: float = Field(default=0.6, ge=0)
    """The same for an edge to a run of four letters in a word. 0 leaves these grams out."""
    grams_up_to: int = Field(default=50_000, ge=0)
    """With more training texts than this, stems take the place of grams, and save 40% of the time and memory."""
    stem_weight: float = Field(default=0.7, ge=0)
    """The weight of an edge to a word's first five letters, where there are no grams. 0 leaves stems out."""
    focus: float = Field(default=0.25, ge=0, le=2)
    """An edge is weighed by how far its node's texts keep to a few classes, to this power."""
    opening: float = Field(default=3, ge=0)
    """A long text's first word counts this many extra times, and the next dozen or two fewer and fewer."""
    balance: float = Field(default=0.5, ge=0, le=1)
    """A class's texts are weighed by its rarity, to this power."""
    min_count: int = Field(default=2, ge=1)
    """A word, gram, stem or pair must occur this often in the training split."""
    max_words: int | None = Field(default=None, ge=1)
    """Only this many of the most frequent are kept. By default 500,000, and fewer from 60 classes on."""
    cost: float | None = Field(default=None, gt=0)
    """The weight of the training loss against the size of the scores (an SVM's C). By default classes / 5, up to 1."""
    refit: bool = True
    """Once validation has served, learn the scores from its rows too, if they were cut from the training file."""

    def parts_for(self, texts: int) -> Literal["stems", "grams"] | None:
        return "grams" if self.gram_weight and texts <= self.grams_up_to else "stems" if self.stem_weight else None

    def most_nodes(self, classes: int) -> int:
        return self.max_words or min(max(30_000_000 // classes, 50_000), 500_000)


class CascadeSettings(Section):
    """The shortcuts that `classify` takes without `--exact`. They need the word evidence, and 100 validation texts."""

    enabled: bool = True
    """When false, none is fitted, and every text goes through the whole model."""
    budget: float = Field(default=0.3, ge=0, le=100)
    """The points of accuracy that they may be expected to cost, and a third of the points of macro-F1."""
    int8: bool = True
    """Run the encoder in int8, or fp16 on a GPU, if int8 costs at most half of the budget on validation."""


class ReportSettings(Section):
    """Diagnostics for `metrics.json` and `report.html`. They do not change a prediction."""

    costs: bool = True
    """Time each way of answering on a sample, which takes a few seconds."""
    graph: bool = False
    """PaSIG: the size of the graph, and how often texts two hops apart share a label."""
    tsne: bool = True
    """A t-SNE plot of the network's document vectors."""
    tsne_texts: int = Field(default=1000, ge=10, le=20_000)
    """The plot shows a random sample of at most this many texts."""


class Settings(Section):
    model: Literal["pasig", "pasig-s", "iigat"] = "pasig"
    """The network."""
    preset: Literal["fast", "balanced", "best", "paper"] = "balanced"
    """The starting point for every other setting."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds initial weights, batches, dropout and sampling. It does not move the splits."""
    data: ReadSettings = ReadSettings()
    split: SplitSettings = SplitSettings()
    encoder: EncoderSettings = EncoderSettings()
    finetune: FineTuneSettings = FineTuneSettings()
    words: WordSettings = WordSettings()
    graph: GraphSettings = GraphSettings()
    word_edges: WordEdgeSettings = WordEdgeSettings()
    text_edges: TextEdgeSettings = TextEdgeSettings()
    gnn: GnnSettings = GnnSettings()
    evidence: EvidenceSettings = EvidenceSettings()
    cascade: CascadeSettings = CascadeSettings()
    iigat: IigatSettings = IigatSettings()
    report: ReportSettings = ReportSettings()

    @property
    def uses_evidence(self) -> bool:
        return self.evidence.enabled and self.graph.enabled

    @property
    def uses_word_edges(self) -> bool:
        return self.word_edges.enabled and self.graph.enabled

    @property
    def uses_text_edges(self) -> bool:
        return self.text_edges.enabled and self.graph.enabled
