"""Labels that a word model, trained on the other rows, is sure are wrong."""

from collections.abc import Iterator

import numpy as np

from docsieve.cascade.decision import mix
from docsieve.cascade.mix_fitting import fit_decision, fit_fusion
from docsieve.config.settings import EvidenceSettings
from docsieve.corpus.shards import class_array, class_column, sample_rows, truth_matrix
from docsieve.evaluation.inspection.findings import Finding, Rows
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.nodes import Nodes, split_nodes
from docsieve.text.vocabulary import Vocabulary, count_words
from docsieve.text.words import Words, split_words

_FOLDS = 4
_FEWEST_TEXTS = 20
_MOST_LOGITS = 10_000_000
_SURE = 0.85


def wrong_labels(rows: Rows) -> Iterator[Finding]:
    sampled, settings = rows.sampled, EvidenceSettings()
    classes = len({label for own in rows.labels for label in own})
    sampled = sampled[sample_rows(len(sampled), _MOST_LOGITS // classes)]
    given = [rows.labels[number] for number in sampled]
    names = sorted({label for own in given for label in own})
    # Equal texts share a fold, or one would vouch for the other.
    folds = np.unique(rows.table["hash"].to_numpy()[sampled], return_inverse=True)[1] % _FOLDS
    if len(sampled) < _FEWEST_TEXTS or len(names) < 2 or folds.max() < _FOLDS - 1:
        return
    labels = class_array(class_column(given, names, rows.several).to_pylist(), len(names), rows.several)
    texts = rows.texts(sampled)
    pieces = (texts[start : start + 2000] for start in range(0, len(texts), 2000))
    counted = (count_words(split_nodes(piece, pairs=True, parts="stems")) for piece in pieces)
    vocabulary = Vocabulary.from_counts(counted, len(texts), settings.min_count, settings.most_nodes(len(names)))
    nodes, words = Nodes(vocabulary.words), Words.of(split_words(texts))
    counts = nodes.counts(words, list(nodes.find(words)), settings.opening)
    margins = np.empty((len(texts), len(names)))
    for fold in range(_FOLDS):
        evidence = NgramModel.fit(vocabulary, counts[folds != fold], labels[folds != fold], len(names), settings)
        margins[folds == fold] = evidence.margins(counts[folds == fold])
    logits = mix(fit_fusion({"words": margins}, labels), [margins])
    decision = fit_decision(logits, labels, at_least_one=False)
    truth = truth_matrix(labels, len(names))
    # A class with a handful of texts may have had none in the other folds.
    judged = ~truth[:, truth.sum(axis=0) < 2 * _FOLDS].any(axis=1)
    certainty, chosen = decision.certainty(logits), decision.choose(logits)
    suspects = np.flatnonzero((chosen != truth).any(axis=1) & (certainty >= _SURE) & chosen.any(axis=1) & judged)
    if len(suspects):
        noted = (
            (sampled[n], f"its words say {', '.join(np.array(names)[chosen[n]])} at {certainty[n]:.1%}")
            for n in suspects[np.argsort(-certainty[suspects], kind="stable")]
        )
        message = "Labels that are probably wrong, by a word model that never saw those rows; the surest first"
        yield Finding("probably_wrong_labels", len(suspects), message, rows.examples(noted))
