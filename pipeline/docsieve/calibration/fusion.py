"""The weights that mix the network's logits with the word evidence."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

_PRIOR = 0.5, 2.0  # For the network's logits and the words' margins. It matters only with a few dozen texts.
_PRIOR_STRENGTH = 0.5


def fit_fusion(logits: Sequence[np.ndarray], labels: np.ndarray) -> tuple[float, ...]:
    """Non-negative weights that minimise the validation log loss of the mix, and so also calibrate it."""
    known = labels >= 0
    if not known.any():
        return _PRIOR
    stacked = np.stack(logits, axis=-1)[known].astype(np.float64)  # [texts, classes, sources]
    texts, classes, _ = stacked.shape
    # As in Platt scaling: a validation set without a mistake does not prove that the model makes none.
    doubt = 1 / (texts + 2)
    targets = np.full((texts, classes), doubt / (classes - 1))
    targets[np.arange(texts), labels[known]] = 1 - doubt

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_p, offset = log_softmax(stacked @ weights, axis=1), weights - _PRIOR
        value = -(targets * log_p).sum() + _PRIOR_STRENGTH * (offset**2).sum() / 2
        return value, np.einsum("tc,tcs->s", np.exp(log_p) - targets, stacked) + _PRIOR_STRENGTH * offset

    return tuple(minimize(loss, _PRIOR, jac=True, bounds=[(0, None)] * len(_PRIOR)).x.round(4).tolist())
