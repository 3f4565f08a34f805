"""Writing a model folder."""

import os
import re
import tempfile
import uuid
from collections.abc import Mapping

from docsieve.classifier.manifest import Manifest, read_manifest
from docsieve.errors import DocsieveError
from docsieve.store.location import Location

_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}")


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
        (target / "config.json").write_json(manifest.to_json())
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
