"""A model that is trained and mixed, in the cache, and has not seen the test split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from docsieve.cascade.decision import Decision, mix
from docsieve.cascade.mix_fitting import Fused, fit_decision
from docsieve.evaluation.metrics import Metrics, ScoredPredictions
from docsieve.models.ngrams.model import NgramModel
from docsieve.models.ngrams.stages import fit_ngrams
from docsieve.store.location import Location
from docsieve.training.run import Fitted, Run

WHOLE = "exact"


@dataclass(frozen=True)
class Mixed:
    """Some sources of logits, calibrated on validation."""

    sources: tuple[str, ...]
    fused: Fused
    decision: Decision


class Candidate:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.fitted = _fit_network(run)
        self.logits = self._logits("validation", fit_ngrams(run) if run.settings.uses_evidence else None)
        """Each source's, on validation."""
        labels = run.corpus.classes("validation")
        always = labels.ndim == 1 or bool(run.corpus.classes("train").any(axis=1).all())
        whole = tuple(self.logits) if run.settings.uses_evidence else ("network",)
        self.mixes: dict[str, Mixed] = {}
        for name, sources in ({name: (name,) for name in self.logits} | {WHOLE: whole}).items():
            fused = Fused.fit({source: self.logits[source] for source in sources}, labels)
            self.mixes[name] = Mixed(sources, fused, fit_decision(fused.held_out, labels, always))
        self.validation = self._score("validation", {name: own.fused.held_out for name, own in self.mixes.items()})
        """The scores of each source alone, and of the `WHOLE`. Empty for an empty split."""

    @cached_property
    def evidence(self) -> Location | None:
        """The one to save."""
        return fit_ngrams(self.run, final=True) if self.run.settings.uses_evidence else None

    def test(self) -> dict[str, Metrics]:
        logits = self._logits("test", self.evidence)
        mixed = {name: mix(own.fused.fusion, [logits[key] for key in own.sources]) for name, own in self.mixes.items()}
        return self._score("test", mixed)

    def answers(self, name: str, logits: np.ndarray) -> pa.Table:
        return self.mixes[name].decision.answers(logits, self.run.corpus.labels)

    def _logits(self, split: str, evidence: Location | None) -> dict[str, np.ndarray]:
        shards = self.run.corpus.shards[split]
        sources = {"network": self.fitted.logits}
        if self.fitted.encoder_logits:
            sources["encoder"] = self.fitted.encoder_logits
        if evidence:
            words = NgramModel.read(evidence)
            sources["words"] = lambda _: np.concatenate([words.logits(shard.texts()) for shard in shards])
        nothing = np.empty((0, len(self.run.corpus.labels)))
        return {name: logits(split) if shards else nothing for name, logits in sources.items()}

    def _score(self, split: str, logits: dict[str, np.ndarray]) -> dict[str, Metrics]:
        corpus = self.run.corpus
        if not (truth := corpus.truth(split)):
            return {}
        return {
            name: ScoredPredictions(truth, self.answers(name, own), corpus.labels).metrics()
            for name, own in logits.items()
        }


def _fit_network(run: Run) -> Fitted:
    if run.settings.model == "iigat":
        from docsieve.models.iigat.training import fit_iigat

        return fit_iigat(run)
    from docsieve.models.pasig.training import fit_pasig

    return fit_pasig(run)
