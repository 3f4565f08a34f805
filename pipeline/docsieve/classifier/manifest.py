"""A model folder's `config.json`, and how a model folder is written.

The weights sit in a subfolder named by the model's id, and `config.json` points to it. Replacing that one file
therefore replaces the whole model in one step, on an object store too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import ValidationError

from docsieve.cascade.decision import Decision, Fusion
from docsieve.config.reading import ReadSettings
from docsieve.config.settings import Settings
from docsieve.errors import DocsieveError
from docsieve.store.digests import digest, file_digest
from docsieve.store.location import Location

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Manifest:
    model_id: str
    """A digest of all that decides a prediction."""
    labels: tuple[str, ...]
    settings: Settings
    fusion: Fusion
    """For the network's logits and, if the model has them, the encoder's head's and the word evidence's."""
    decision: Decision
    files: dict[str, str]
    """The digest of each file in `folder`."""
    label_map: dict[str, str] = field(default_factory=dict)
    """The renames and merges that the training labels went through."""

    @classmethod
    def describe(
        cls,
        labels: tuple[str, ...],
        settings: Settings,
        fusion: Fusion,
        decision: Decision,
        files: Mapping[str, Location],
    ) -> Manifest:
        digests = {name: file_digest(file) for name, file in sorted(files.items())}
        deciding = settings.model_dump(exclude={"report"})
        model_id = digest([labels, deciding, fusion, asdict(decision), digests])[:16]
        return cls(model_id, labels, settings, fusion, decision, digests)

    def to_json(self) -> dict[str, Any]:
        stored = {**vars(self), "decision": asdict(self.decision), "settings": self.settings.model_dump()}
        return {"docsieve_format": FORMAT_VERSION, **stored}

    @property
    def reading(self) -> ReadSettings:
        """The columns that the model was trained with."""
        return self.settings.data

    def folder(self, model: Location) -> Location:
        return model / f"weights-{self.model_id}"

    def verify(self, folder: Location, names: Iterable[str] | None = None) -> None:
        """Those of its files, or all."""
        for name in self.files if names is None else names:
            if not (folder / name).exists() or file_digest(folder / name) != self.files[name]:
                raise DocsieveError(f"The model's {name} is missing or damaged. Copy the whole model folder again.")


def read_manifest(model: Location) -> Manifest:
    try:
        stored = (model / "config.json").read_json()
        if stored["docsieve_format"] > FORMAT_VERSION:
            raise DocsieveError(f"{model} was written by a newer docsieve. Upgrade docsieve to use it.")
        settings = Settings.model_validate(stored["settings"])
        decision = Decision(**stored.get("decision", {}))  # In format 1, a text has one label.
        labels, fusion = tuple(stored["labels"]), tuple(stored["fusion"])
        return Manifest(
            stored["model_id"], labels, settings, fusion, decision, stored["files"], stored.get("label_map", {})
        )
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        raise DocsieveError(f"There is no model at {model}. Name the folder that `docsieve train` wrote.") from None
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise DocsieveError(f"{model} is not a docsieve model, or its config.json is damaged.") from error
