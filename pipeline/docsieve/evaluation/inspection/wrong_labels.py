"""Labels that a word model, trained on the other rows, is sure are wrong."""

from collections.abc import Iterator

import numpy as np

from docsieve.cascade.mix_fitting import fit_decision, fit_mix
from docsieve.cascade.sources import WORDS
from docsieve.corpus.shards import class_array, class_column, sample_rows, truth_matrix
from docsieve.evaluation.inspection.findings import Finding, Rows
from docsieve.models.ngrams.cross_validation import cross_validate
from docsieve.models.ngrams.settings import NgramSettings

_FOLDS = 4
_FEWEST_TEXTS = 20
_MOST_LOGITS = 10_000_000
_SURE = 0.85


def wrong_labels(rows: Rows) -> Iterator[Finding]:
    sampled = rows.sampled
    classes = len({label for own in rows.labels for label in own})
    sampled = sampled[sample_rows(len(sampled), _MOST_LOGITS // classes)]
    given = [rows.labels[number] for number in sampled]
    names = sorted({label for own in given for label in own})
    # Equal texts share a fold, or one would vouch for the other.
    folds = np.unique(rows.table["hash"].to_numpy()[sampled], return_inverse=True)[1] % _FOLDS
    if len(sampled) < _FEWEST_TEXTS or len(names) < 2 or folds.max() < _FOLDS - 1:
        return
    labels = class_array(class_column(given, names, rows.several).to_pylist(), len(names), rows.several)
    margins = {WORDS: cross_validate(rows.texts(sampled), labels, len(names), folds, NgramSettings()).logits}
    logits = fit_mix(margins, labels)(margins)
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
