"""Which family to train, and on which encoder."""

from dataclasses import dataclass, replace

from docsieve.cascade.trained_model import TrainedModel, train_model
from docsieve.encoder.choice import ChoiceRecord, choose_encoder
from docsieve.training.run import Run


@dataclass(frozen=True)
class Choices:
    """What the data decided, for the report."""

    encoder: ChoiceRecord | None


def best_model(run: Run) -> tuple[TrainedModel, Choices]:
    run, record = with_encoder(as_family(run, run.settings.family_name))
    return train_model(run), Choices(record)


def as_family(run: Run, name: str) -> Run:
    return replace(run, settings=run.settings.model_copy(update={"model": name}))


def with_encoder(run: Run) -> tuple[Run, ChoiceRecord | None]:
    """The run with its encoder chosen, if its family runs one, and a record of the choice."""
    kind = run.settings.family.encoder
    if not kind or run.settings.words.vectors:
        return run, None
    choice = choose_encoder(run, frozen=True) if kind == "frozen" else choose_encoder(run)
    return replace(run, settings=run.settings.model_copy(update={"encoder": choice.settings})), choice.record
