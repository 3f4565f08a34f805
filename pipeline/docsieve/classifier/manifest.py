"""A model folder's `config.json`: how to predict, and which files to do it with.

The weights sit in a subfolder that `config.json` points to. Replacing that one file therefore replaces the whole model
in one step, on an object store too.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field

from docsieve.cascade.decision import Decision
from docsieve.cascade.mix import Mix
from docsieve.classifier.upgrades import upgrade_config
from docsieve.config.base import Section
from docsieve.config.families import FAMILIES
from docsieve.config.reading import ReadSettings
from docsieve.errors import DocsieveError
from docsieve.models.sources import Description
from docsieve.store.digests import digest, file_digest
from docsieve.store.location import Location

FORMAT_VERSION = 4
CONFIG_FILE = "config.json"

_NOT_IN_THE_ID = "profile.json", "seen.safetensors"


class Manifest(Section):
    docsieve_format: int = FORMAT_VERSION
    """The format that the folder was written in. The other fields are today's, whatever that was."""
    model_id: str = ""
    """A digest of all that decides an answer, and of nothing else."""
    labels: tuple[str, ...]
    sources: Description
    mix: Mix
    """Of the whole model."""
    decision: Decision
    budget: float
    """The points of accuracy that shortcuts may cost by default."""
    columns: dict[str, Any]
    """The text, id and label columns that the model was trained with."""
    label_map: dict[str, str] = Field(default_factory=dict)
    """The renames and merges that the training labels went through."""
    weights: str = Field(default="", pattern=r"^weights-[0-9a-f]{16}$")
    """The subfolder with the files."""
    files: dict[str, str] = Field(default_factory=dict)
    """The digest of each file in `folder`."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """A record of the training settings. Nothing reads it."""

    def with_files(self, files: Mapping[str, Location]) -> Manifest:
        """A copy with these files' digests, and its model id."""
        digests = {name: file_digest(file) for name, file in sorted(files.items())}
        complete = self.model_copy(update={"files": digests, "weights": f"weights-{digest(digests)[:16]}"})
        return complete.model_copy(update={"model_id": _model_id(complete.to_json())})

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @property
    def reading(self) -> ReadSettings:
        return ReadSettings.model_validate(self.columns)

    def folder(self, model: Location) -> Location:
        return model / self.weights

    def verify(self, folder: Location, names: Iterable[str] | None = None) -> None:
        """Those of its files, or all."""
        for name in self.files if names is None else names:
            if not (folder / name).exists() or file_digest(folder / name) != self.files[name]:
                raise DocsieveError(f"The model's {name} is missing or damaged. Copy the whole model folder again.")


def read_manifest(model: Location) -> Manifest:
    restore = "`docsieve rollback MODEL --list` shows the versions that can be restored."
    try:
        stored = (model / CONFIG_FILE).read_json()
        if stored["docsieve_format"] > FORMAT_VERSION:
            raise DocsieveError(f"{model} was written by a newer docsieve. Upgrade docsieve to use it.")
        current = stored["docsieve_format"] == FORMAT_VERSION
        manifest = Manifest.model_validate(stored if current else upgrade_config(stored))
        if current and manifest.model_id != _model_id(manifest.to_json()):
            raise DocsieveError(f"{model / CONFIG_FILE} has been edited: it does not match its model_id. {restore}")
        if manifest.sources.family not in FAMILIES:
            raise DocsieveError(f'{model} is of the family "{manifest.sources.family}", which this docsieve lacks.')
        manifest.reading  # noqa: B018  # It raises if the columns are damaged.
        return manifest
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        raise DocsieveError(f"There is no model at {model}. Name the folder that `docsieve train` wrote.") from None
    except (ValueError, KeyError, TypeError) as error:
        raise DocsieveError(f"{model} is not a docsieve model, or its config.json is damaged. {restore}") from error


def _model_id(stored: dict[str, Any]) -> str:
    files = {name: content for name, content in stored["files"].items() if name not in _NOT_IN_THE_ID}
    deciding = [stored[key] for key in ("labels", "sources", "mix", "decision", "budget")]
    return digest([deciding, stored["columns"].get("text_columns"), files])[:16]
