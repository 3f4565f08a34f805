"""A model folder's `config.json`, and how a model folder is written.

The weights sit in a subfolder named by the model's id, and `config.json` points to it. Replacing that one file
therefore replaces the whole model in one step, on an object store too.
"""

import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from pydantic import ValidationError

from docsieve.classifier.decision import Decision, Fusion
from docsieve.config.settings import Settings
from docsieve.errors import DocsieveError
from docsieve.store.digests import digest, file_digest
from docsieve.store.location import Location

FORMAT_VERSION = 3

_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}")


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
        return Manifest(stored["model_id"], labels, settings, fusion, decision, stored["files"])
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        raise DocsieveError(f"There is no model at {model}. Name the folder that `docsieve train` wrote.") from None
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise DocsieveError(f"{model} is not a docsieve model, or its config.json is damaged.") from error


def check_replaceable(out: Location) -> None:
    """Refuse a place that holds anything but a model, or what a killed run left of one."""
    if out.info().is_file:
        raise DocsieveError(f"{out} is a file. --out names the folder that the model will be written to.")
    if out.is_local and not _can_create(out.path):
        raise DocsieveError(f"Cannot write to {out}. Check the path and its permissions, or choose another --out.")
    names = {info.base_name for info in out.listing() if not info.base_name.startswith(".")}
    if "config.json" in names:
        try:
            read_manifest(out)
            return
        except DocsieveError:
            pass
    if not all(map(_WEIGHTS.fullmatch, names)):
        raise DocsieveError(f"{out} holds files that are not a model this docsieve can replace. Choose another --out.")


def write_model(out: Location, manifest: Manifest, files: Mapping[str, Location], beside: Mapping[str, bytes]) -> None:
    """Publish a model, whole or not at all. Other files that a user keeps in a model's folder stay."""
    check_replaceable(out)
    target = out.parent / f".{uuid.uuid4().hex}.partial" if out.is_local and not out.exists() else out
    try:
        for name, file in files.items():
            file.copy_to(manifest.folder(target) / name)
        stored = {**vars(manifest), "decision": asdict(manifest.decision), "settings": manifest.settings.model_dump()}
        (target / "config.json").write_json({"docsieve_format": FORMAT_VERSION, **stored})
        for name, content in beside.items():
            (target / name).write_bytes(content)
        if target != out:
            os.rename(target.path, out.path)
    finally:
        if target != out:
            target.remove()
    for info in out.listing():
        if _WEIGHTS.fullmatch(info.base_name) and info.base_name != manifest.folder(out).name:
            (out / info.base_name).remove()


def _can_create(path: str) -> bool:
    """Found out by trying, before the hours of training and not after."""
    if not os.path.exists(path):
        return _can_create(os.path.dirname(path))
    try:
        tempfile.TemporaryDirectory(dir=path, prefix=".").cleanup()
    except OSError:
        return False
    return True
