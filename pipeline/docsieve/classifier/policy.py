"""What a user asked of a model, as the thresholds that give it. Imports no runtime, so a refusal is quick."""

from dataclasses import dataclass

import numpy as np

from docsieve.cascade.abstention import least_certainty
from docsieve.cascade.answering import Route
from docsieve.cascade.exits import CASCADE_FILE, HELD_OUT_FILE, NGRAMS_ONLY, Cascade, HeldOut, Point
from docsieve.cascade.foreign import ForeignTest, ForeignTests
from docsieve.cascade.mix import Mix
from docsieve.cascade.sources import WORDS
from docsieve.classifier.manifest import FORMAT_VERSION, Manifest
from docsieve.classifier.upgrades import upgrade_cascade
from docsieve.config.answering import Answering
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.store.location import Location

FOREIGN_FILE, NGRAMS_FOREIGN_FILE = "foreign.json", "foreign-ngrams.json"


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
    foreign: ForeignTests | None

    @classmethod
    def of(cls, manifest: Manifest, folder: Location, asked: Answering) -> Policy:
        if asked.explain and WORDS not in manifest.mix.weights:
            raise DocsieveError(
                "--explain reads the n-grams, and this model was trained without them. Train with another preset, "
                "or with --set evidence.enabled=true."
            )
        files = manifest.files.keys() & {CASCADE_FILE, HELD_OUT_FILE, FOREIGN_FILE, NGRAMS_FOREIGN_FILE}
        manifest.verify(folder, files)
        cascade = Cascade()
        if CASCADE_FILE in files:
            stored = (folder / CASCADE_FILE).read_json()
            cascade = Cascade.from_json(
                stored if manifest.docsieve_format == FORMAT_VERSION else upgrade_cascade(stored)
            )
        held_out = HeldOut.read(folder / HELD_OUT_FILE) if HELD_OUT_FILE in files else None
        whole, ngrams = (
            ForeignTest(**(folder / name).read_json()) if name in files else None
            for name in (FOREIGN_FILE, NGRAMS_FOREIGN_FILE)
        )
        foreign = ForeignTests(whole, ngrams) if whole else None
        if asked.other and not foreign:
            raise DocsieveError(
                "--other needs to know what the model's own texts look like, and this model does not: it had very few "
                "labelled texts, or was saved in a format before 4. Train it again, or leave --other out."
            )
        budget = manifest.budget if asked.budget is None else asked.budget
        point = None if asked.exact else cascade.within(budget)
        if budget == NGRAMS_ONLY and not point and not asked.exact:
            log.warning("This model has no shortcuts, so --budget %g runs all of it.", budget)
        least = None if asked.precision is None else least_certainty(held_out, point, asked.precision)
        return cls(
            cascade if point else Cascade(), budget if point else None, point, least, asked.explain, held_out, foreign
        )

    def route(self, whole: Mix) -> Route:
        if self.budget == NGRAMS_ONLY:
            return Route(self.cascade.exits[:1], -np.inf, 0, None)
        return Route(self.cascade.exits, self.point.safety if self.point else np.inf, self.least_certainty or 0, whole)

    def validation_certainty(self) -> np.ndarray | None:
        """How sure the model was of the held-out texts, when it answered in this way."""
        return self.held_out.outcomes(self.point, self.least_certainty or 0)[0] if self.held_out else None

    def validation_foreign_share(self) -> float | None:
        """The share of the held-out texts that looked foreign, where it is not the whole model's."""
        ngrams = self.foreign and self.foreign.ngrams
        return ngrams.expected_share if ngrams and self.budget == NGRAMS_ONLY else None
