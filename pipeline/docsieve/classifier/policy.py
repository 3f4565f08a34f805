"""What a user asked of a model, as the thresholds that give it. Imports no runtime, so a refusal is quick."""

import math
from dataclasses import dataclass, replace

import numpy as np

from docsieve.classifier.cascade import CASCADE_FILE, HELD_OUT_FILE, Cascade, HeldOut, Point
from docsieve.classifier.manifest import Manifest
from docsieve.config.classify import Answering
from docsieve.errors import DocsieveError
from docsieve.store.location import Location

_CANDIDATES = 200
_PRIOR_ERRORS = 3


@dataclass(frozen=True)
class Policy:
    cascade: Cascade
    budget: float | None
    point: Point | None
    """Both are None when every text goes through the whole model at full precision."""
    least_certainty: float | None
    """Below it, the model abstains."""
    explain: bool
    held_out: HeldOut | None

    @classmethod
    def of(cls, manifest: Manifest, folder: Location, asked: Answering) -> "Policy":
        if asked.explain and not manifest.settings.uses_evidence:
            raise DocsieveError(
                "--explain reads the word evidence, and this model was trained without it. Train with another preset, "
                "or with --set evidence.enabled=true."
            )
        files = {name: digest for name, digest in manifest.files.items() if name in (CASCADE_FILE, HELD_OUT_FILE)}
        replace(manifest, files=files).verify(folder)
        cascade = Cascade.read(folder / CASCADE_FILE) if CASCADE_FILE in files else Cascade()
        held_out = HeldOut.read(folder / HELD_OUT_FILE) if HELD_OUT_FILE in files else None
        budget = manifest.settings.cascade.budget if asked.budget is None else asked.budget
        point = None if asked.exact else cascade.within(budget)
        least = None if asked.precision is None else least_certainty(held_out, point, asked.precision)
        return cls(cascade if point else Cascade(), budget if point else None, point, least, asked.explain, held_out)

    def validation_certainty(self) -> np.ndarray | None:
        """How sure the model was of the validation texts, when it answered in this way."""
        return self.held_out.outcomes(self.point, self.least_certainty or 0)[0] if self.held_out else None


def least_certainty(held_out: HeldOut | None, point: Point | None, precision: float) -> float:
    """The lowest threshold above which validation supports that precision."""
    if held_out is None:
        raise DocsieveError(
            "--precision needs the model's answers on validation, and this model has none: it was trained on very "
            "few texts, or saved in format 1. Train it again, or leave --precision out."
        )
    supported = {}
    thresholds = np.quantile(held_out.certainty[-1], np.arange(1, _CANDIDATES) / _CANDIDATES)
    for threshold in [0.0, *thresholds.tolist()]:
        certainty, right = held_out.outcomes(point, threshold)
        answered = certainty >= threshold
        supported[threshold] = _supported_precision(certainty[answered], right[answered])
        if supported[threshold] >= precision:
            return threshold
    most = math.floor(1000 * max(supported.values())) / 1000
    raise DocsieveError(
        f"The model's {held_out.right.shape[1]:,} validation texts cannot support --precision {precision:g}. The most "
        f"that they support is {most:g}. Ask for that or less, or train with more labelled texts."
    )


def _supported_precision(certainty: np.ndarray, right: np.ndarray) -> float:
    """A cautious estimate for these answers. With few mistakes it leans on the number that their certainty expects."""
    if not len(right):
        return 0.0
    expected, seen = float((1 - certainty).sum()), int((~right).sum())
    mistakes = expected * (seen + _PRIOR_ERRORS) / (expected + _PRIOR_ERRORS)
    mistakes = max(mistakes, (seen + mistakes) / 2)
    # Even without a mistake, n texts show no better than 1 - 3 / n at 95%.
    return max(1 - max(mistakes + math.sqrt(mistakes) / 2, 3) / len(right), 0.0)
