"""Which family to train, and on which encoder.

With `model: auto`, few labels get the probe and many get PaSIG. In between, both are trained and compared on the
validation rows. The lead that PaSIG needs there shrinks as the labels grow, so no one row changes the odds.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from docsieve.cascade.trained_model import WHOLE, TrainedModel, train_model
from docsieve.config.families import AUTO, DEFAULT, FOR_FEW_LABELS
from docsieve.config.loading import resolve
from docsieve.config.settings import Settings
from docsieve.corpus.shards import Corpus, truth_matrix
from docsieve.encoder.choice import ChoiceRecord, choose_encoder
from docsieve.progress import log
from docsieve.training.run import Run

# Below either, fine-tuning has too little to learn from, and a tenth of the rows is too few to validate it on.
_FEW_ROWS, _FEW_FOR_A_CLASS = 1000, 15
_BAND = 3  # Both families are trained up to this many times as many rows.
_LARGEST_LEAD = 2  # In standard errors.
_PASIG_SECTIONS = "finetune", "words", "graph", "word_edges", "text_edges", "gnn"


@dataclass(frozen=True)
class FamilyChoice:
    name: str
    reason: str
    accuracies: dict[str, float] = field(default_factory=dict)
    """If two families were compared, each one's on the validation rows."""


@dataclass(frozen=True)
class Choices:
    """What the data decided, for the report."""

    family: FamilyChoice
    encoder: ChoiceRecord | None


def best_model(run: Run) -> tuple[TrainedModel, Choices]:
    choice = family_for(run.settings, run.corpus)
    trained = {}
    for name in [choice.name] if choice else [FOR_FEW_LABELS, DEFAULT]:
        own, record = with_encoder(as_family(run, name))
        trained[name] = train_model(own), record
    choice = choice or _compare({name: model for name, (model, _) in trained.items()}, run.corpus)
    log.info("The model is %s. %s", choice.name, choice.reason)
    model, record = trained[choice.name]
    return model, Choices(choice, record)


def family_for(settings: Settings, corpus: Corpus) -> FamilyChoice | None:
    """None if it takes a comparison."""
    if settings.model != AUTO:
        return FamilyChoice(settings.model, "The settings name it.")
    preset = resolve({"preset": settings.preset})
    if settings.preset == "paper" or any(getattr(settings, own) != getattr(preset, own) for own in _PASIG_SECTIONS):
        return FamilyChoice(DEFAULT, "The settings are for it.")
    position, rows = _position_in_band(corpus), f"{_labelled_rows(corpus):,} labelled texts"
    if position >= 1:
        return FamilyChoice(DEFAULT, f"{rows} are enough to train it.")
    if position <= 0 or corpus.rows("validation") < 2:
        return FamilyChoice(FOR_FEW_LABELS, f"With {rows}, a frozen encoder does best, and none need be held out.")
    return None


def as_family(run: Run, name: str) -> Run:
    return replace(run, settings=run.settings.model_copy(update={"model": name}))


def with_encoder(run: Run) -> tuple[Run, ChoiceRecord | None]:
    """The run with its encoder chosen, if its family runs one, and a record of the choice."""
    kind = run.settings.family.encoder
    if not kind or run.settings.words.vectors:
        return run, None
    choice = choose_encoder(run, frozen=kind == "frozen")
    return replace(run, settings=run.settings.model_copy(update={"encoder": choice.settings})), choice.record


def _labelled_rows(corpus: Corpus) -> int:
    return corpus.rows("train") + corpus.validation_was_cut * corpus.rows("validation")


def _position_in_band(corpus: Corpus) -> float:
    """From 0 where comparing starts to 1 where it ends, on a logarithmic scale."""
    return math.log(_labelled_rows(corpus) / max(_FEW_ROWS, _FEW_FOR_A_CLASS * len(corpus.labels)), _BAND)


def _compare(models: dict[str, TrainedModel], corpus: Corpus) -> FamilyChoice:
    """By the Brier score, which tells two models apart on fewer texts than accuracy does."""
    truth, losses, accuracies = truth_matrix(corpus.classes("validation"), len(corpus.labels)), {}, {}
    for name, model in models.items():
        whole = model.mixes[WHOLE]
        logits = whole.held_out[-len(truth) :]  # Cross-validated rows end with the validation rows.
        losses[name] = np.square(whole.decision.probabilities(logits) - truth).sum(axis=1)
        accuracies[name] = float((whole.decision.choose(logits) == truth).all(axis=1).mean())
    gains = losses[FOR_FEW_LABELS] - losses[DEFAULT]
    needed = _LARGEST_LEAD * (1 - 2 * _position_in_band(corpus)) * gains.std(ddof=1) / math.sqrt(len(gains))
    scores = " and ".join(f"{name} scored {accuracy:.1%}" for name, accuracy in accuracies.items())
    reason = f"On {len(gains):,} validation texts {scores}; their confidences and the number of labels count too."
    return FamilyChoice(DEFAULT if gains.mean() > needed else FOR_FEW_LABELS, reason, accuracies)
