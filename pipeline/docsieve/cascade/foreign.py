"""Texts that belong to no class, found without an example of one: they are unlike any held-out text that does.

Three signals need no vector, so a text that stops at the n-grams has them too: the model is unsure, no class's SVM
claims the text, and many of its words are unknown. Each is standardised on held-out texts, and their weighted sum is
compared with a threshold.
"""

from dataclasses import dataclass

import numpy as np

_LOST_SHARE = 0.02  # Of the right answers, which the threshold gives up.
_FEWEST_TEXTS = 8
_PRIOR_WORDS = 2  # One unknown word of two says less than fifty of a hundred.


@dataclass(frozen=True)
class Answers:
    """What every text has, wherever it stopped."""

    logits: np.ndarray
    """[texts, classes], mixed."""
    margins: np.ndarray | None
    """[texts, classes], the n-gram SVM's own. None for a model without it."""
    words: np.ndarray
    unknown_words: np.ndarray
    stopped_at_ngrams: np.ndarray | None = None


@dataclass(frozen=True)
class ForeignTest:
    weights: tuple[float, ...]
    """Of the three signals, each already divided by its standard deviation."""
    threshold: float
    usual_unknown_share: float
    expected_share: float
    """Of texts that do belong to a class, the share that will look foreign."""
    several: bool

    @classmethod
    def fit(cls, held_out: Answers, right: np.ndarray, several: bool) -> ForeignTest | None:
        """From texts that the model and its vocabulary never saw, and which of them it got `right`.

        None if there are too few to say what is usual.
        """
        if right.sum() < _FEWEST_TEXTS:
            return None
        usual = float(held_out.unknown_words.sum() / max(held_out.words.sum(), 1))
        signals = _signals(held_out, usual, several)
        # Among few classes a foreign text often falls clearly on one side, so there its words must give it away.
        importance = np.array([1, 0.5, 0.3 + 4 / held_out.logits.shape[1]])
        weights = importance / np.maximum(signals.std(axis=0), 0.01)
        scores = signals @ weights
        # As in conformal prediction, a new text is as likely to fall into any of the n + 1 gaps between n scores.
        threshold = float(np.quantile(scores[right], 1 - _LOST_SHARE, method="weibull"))
        expected = float(((scores > threshold).sum() + 1) / (len(scores) + 1))
        return cls(tuple(weights.tolist()), threshold, usual, expected, several)

    def __call__(self, answers: Answers) -> np.ndarray:
        """Whether each text looks foreign."""
        return _signals(answers, self.usual_unknown_share, self.several) @ np.array(self.weights) > self.threshold


@dataclass(frozen=True)
class ForeignTests:
    """The n-grams alone are less sure than the whole model, so a text that stops there is judged by their standard."""

    whole: ForeignTest
    ngrams: ForeignTest | None

    def __call__(self, answers: Answers) -> np.ndarray:
        stopped = answers.stopped_at_ngrams
        if not self.ngrams or stopped is None or not stopped.any():
            return self.whole(answers)
        if stopped.all():
            return self.ngrams(answers)
        return np.where(stopped, self.ngrams(answers), self.whole(answers))


def _signals(answers: Answers, usual_unknown_share: float, several: bool) -> np.ndarray:
    """[texts, 3], larger for more foreign texts."""
    doubt = -answers.logits.max(axis=1) if several else _log_odds_against_top(answers.logits)
    unclaimed = np.zeros(len(doubt)) if answers.margins is None else -answers.margins.max(axis=1)
    unknown = (answers.unknown_words + _PRIOR_WORDS * usual_unknown_share) / (answers.words + _PRIOR_WORDS)
    return np.column_stack([doubt, unclaimed, unknown])


def _log_odds_against_top(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64).sum(axis=1) - 1
    return np.log(np.maximum(odds, 1e-12))
