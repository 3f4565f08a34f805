"""What a user gives `train` to learn from."""

from dataclasses import dataclass

from docsieve.store.location import Location


@dataclass(frozen=True)
class TrainingData:
    labelled: tuple[Location, ...] = ()
    """Files, or folders of splits. Without any, the demo corpus."""
    unlabelled: tuple[Location, ...] = ()
    corrections: Location | None = None
    label_map: Location | None = None
