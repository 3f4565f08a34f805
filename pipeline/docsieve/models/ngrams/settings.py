"""The n-gram model's settings, which are those under `evidence`."""

from typing import Literal

from pydantic import Field

from docsieve.config.base import Section


class NgramSettings(Section):
    """The linear SVM on n-grams, whose scores are mixed with the network's."""

    enabled: bool = True
    """When false, the network answers alone, as in the papers."""
    pair_weight: float = Field(default=0.5, ge=0)
    """The weight of a pair of adjacent words, relative to a word's. 0 leaves pairs out."""
    gram_weight: float = Field(default=0.6, ge=0)
    """The same for a run of four letters in a word. 0 leaves these grams out."""
    grams_up_to: int = Field(default=50_000, ge=0)
    """With more training texts than this, stems take the place of grams, and save 40% of the time and memory."""
    stem_weight: float = Field(default=0.7, ge=0)
    """The weight of a word's first five letters, where there are no grams. 0 leaves stems out."""
    focus: float = Field(default=0.25, ge=0, le=2)
    """An n-gram is weighed by how far its texts keep to a few classes, to this power."""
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

    def most_ngrams(self, classes: int) -> int:
        return self.max_words or min(max(30_000_000 // classes, 50_000), 500_000)
