"""The table of model families."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Literal


@dataclass(frozen=True)
class Family:
    """A package whose `training` module has `prepare` and `train`, and whose `prediction` module has `load`
    if it has a network.

    `models/family.py` gives their signatures. Its `settings` module may have `PRESETS` of its own.
    """

    package: str
    encoder: Literal["tuned", "frozen"] | None = None
    """Whether it runs texts through an encoder, and whether it may fine-tune that."""

    def module(self, name: Literal["settings", "training", "prediction"]) -> ModuleType:
        """Imported only now, as training needs libraries that predicting does not."""
        return import_module(f"{self.package}.{name}")


FAMILIES = {
    "pasig": Family("docsieve.models.pasig", encoder="tuned"),
    "pasig-s": Family("docsieve.models.pasig", encoder="tuned"),
    "iigat": Family("docsieve.models.iigat"),
    "probe": Family("docsieve.models.probe", encoder="frozen"),
}

AUTO, DEFAULT, FOR_FEW_LABELS = "auto", "pasig", "probe"
"""With `auto`, the labels decide which family is trained. Until they have, the settings are the default family's."""
