"""Everything that decides what `train` produces. The defaults are the `balanced` preset."""

from typing import Literal

from pydantic import Field, field_validator

from docsieve.config.base import Section
from docsieve.config.encoder import EncoderSettings, FineTuneSettings
from docsieve.config.families import AUTO, DEFAULT, FAMILIES, Family
from docsieve.config.reading import ReadSettings
from docsieve.config.splits import SplitSettings
from docsieve.models.iigat.settings import IigatSettings
from docsieve.models.ngrams.settings import NgramSettings
from docsieve.models.pasig.settings import GnnSettings, GraphSettings, TextEdgeSettings, WordEdgeSettings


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


class CascadeSettings(Section):
    """The shortcuts that `classify` takes without `--exact`. They need the n-grams, and 100 validation texts."""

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
    model: str = AUTO
    """`pasig`, `pasig-s`, `iigat` or `probe`. `auto` is PaSIG, or with few labels a probe on a frozen encoder."""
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
    evidence: NgramSettings = NgramSettings()
    cascade: CascadeSettings = CascadeSettings()
    iigat: IigatSettings = IigatSettings()
    report: ReportSettings = ReportSettings()

    @field_validator("model")
    @classmethod
    def _known_family(cls, name: str) -> str:
        if name not in (AUTO, *FAMILIES):
            raise ValueError(f"it must be one of {', '.join([AUTO, *FAMILIES])}")
        return name

    @property
    def family_name(self) -> str:
        return DEFAULT if self.model == AUTO else self.model

    @property
    def family(self) -> Family:
        return FAMILIES[self.family_name]

    @property
    def fine_tunes(self) -> bool:
        return self.finetune.enabled and self.family.encoder == "tuned" and not self.words.vectors

    @property
    def uses_ngrams(self) -> bool:
        return self.evidence.enabled and self.graph.enabled

    @property
    def uses_word_edges(self) -> bool:
        return self.word_edges.enabled and self.graph.enabled

    @property
    def uses_text_edges(self) -> bool:
        return self.text_edges.enabled and self.graph.enabled
