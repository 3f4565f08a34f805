"""A model folder's versions: saving one, keeping the last few, and choosing which is live.

    MODEL/
      config.json, metrics.json, ...   copies of the live version's
      weights-*/                       named by their content, so a save never changes one that is in use
      versions/0007-ID/                one version's own config.json, metrics.json, ... and version.json

A version is written whole before it goes live, and goes live when its config.json replaces the one at the top: one
step, on an object store too. Writers take turns under a lock. Readers need none.
"""

import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from docsieve.classifier.manifest import CONFIG_FILE, Manifest, read_manifest
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.progress import log
from docsieve.store.location import Location
from docsieve.store.locks import FileLock, Lease, hold

KEPT_VERSIONS = 3
METRICS_FILE = "metrics.json"
PROVENANCE_FILE = "provenance.json"
REPORT_FILE = "report.html"

_BESIDE = (METRICS_FILE, PROVENANCE_FILE, REPORT_FILE)
_VERSIONS = "versions"
_RECORD_FILE = "version.json"  # Written last and removed first: a folder without it is no version.
_VERSION = re.compile(r"[0-9]{4,}-[0-9a-f]{16}")
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}")
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")


@dataclass(frozen=True)
class Record:
    """What `version.json` holds."""

    model_id: str
    weights: str
    """The name of its weights folder."""
    saved: str
    """When it came into this model folder, in UTC."""
    previous: str | None = None
    """The id of the version that was live until then."""
    promoted_from: str | None = None


@dataclass(frozen=True)
class Version:
    record: Record
    folder: Location
    """Where its config.json, metrics and report are."""

    @property
    def model_id(self) -> str:
        return self.record.model_id

    def beside(self) -> dict[str, bytes]:
        """Those of its metrics, provenance and report that it has."""
        if (self.read(METRICS_FILE) or {}).get("model_id", self.model_id) != self.model_id:
            return {}  # Those of the model before, left by a save that failed before versions were kept.
        return {name: (self.folder / name).read_bytes() for name in _BESIDE if (self.folder / name).info().is_file}

    def read(self, name: str) -> dict[str, Any] | None:
        """Its metrics or its provenance."""
        return _read_object(self.folder / name)


@dataclass(frozen=True)
class History:
    versions: tuple[Version, ...]
    """The newest first, and one for each id."""
    live: Version | None
    manifest: Manifest | None
    """From the config.json at the top. None if that is damaged or missing: `live` is then the version last live."""

    def find(self, model_id: str | None) -> Version | None:
        return next((version for version in self.versions if version.model_id == model_id), None)


def read_history(model: Location) -> History:
    """A model that was saved before versions were kept has one version, whose files are those at the top."""
    manifest = None
    with suppress(DocsieveError):
        manifest = read_manifest(model)
    by_id: dict[str, Version] = {}
    for folder in _version_folders(model):
        with suppress(TypeError):  # No record, or a damaged one.
            record = Record(**_read_object(folder / _RECORD_FILE) or {})
            by_id.setdefault(record.model_id, Version(record, folder))
    last_live = by_id.get(str((_read_object(model / METRICS_FILE) or {}).get("model_id")))
    if manifest is None:
        return History(tuple(by_id.values()), last_live or next(iter(by_id.values()), None), None)
    if manifest.model_id not in by_id:  # Also an edited config.json of an older format, which opens under a new id.
        saved = _timestamp((model / CONFIG_FILE).info().mtime)
        previous = last_live.model_id if last_live else None
        record = Record(manifest.model_id, manifest.folder(model).name, saved, previous)
        by_id = {manifest.model_id: Version(record, model)} | by_id
    return History(tuple(by_id.values()), by_id[manifest.model_id], manifest)


def require_history(model: Location) -> History:
    """`read_history`, of a folder that must have a version."""
    history = read_history(model)
    if not history.live:
        read_manifest(model)  # It raises the cause.
    return history


def find_manifest(model: Location, model_id: str | None = None) -> Manifest:
    """Of the live version, or of the one with that id, so that a run can finish with the version that it began with."""
    if model_id is None:
        return read_manifest(model)
    with suppress(DocsieveError):
        if (manifest := read_manifest(model)).model_id == model_id:
            return manifest
    if version := require_history(model).find(model_id):
        return read_manifest(version.folder)
    raise TemporaryError(f"The model in {model} was replaced, and version {model_id} is no longer kept. Run it again.")


def live_metrics(model: Location) -> dict[str, Any] | None:
    """The live version's metrics.json, or None if there is no model there yet."""
    live = read_history(model).live
    return live.read(METRICS_FILE) if live else None


def check_replaceable(out: Location) -> None:
    """Refuse a place that holds anything but a model, or what a killed run left of one."""
    if out.info().is_file:
        raise DocsieveError(f"{out} is a file. --out names the folder that the model will be written to.")
    if out.is_local and not _can_create(out.path):
        raise DocsieveError(f"Cannot write to {out}. Check the path and its permissions, or choose another --out.")
    names = {info.base_name for info in out.listing() if not info.base_name.startswith(".")}
    history = read_history(out)
    if history.manifest:
        return
    if history.live and CONFIG_FILE in names:
        raise DocsieveError(
            f"The config.json in {out} is damaged, or from a newer docsieve. Restore it with "
            f"`docsieve rollback {out} --to {history.live.model_id}`, or choose another --out."
        )
    weights = set(filter(_WEIGHTS.fullmatch, names))
    if not history.live and names - weights - ({_VERSIONS} if weights else set()):  # A save begins with the weights.
        raise DocsieveError(f"{out} holds files that are not a model this docsieve can replace. Choose another --out.")


def write_model(out: Location, manifest: Manifest, files: Mapping[str, Location], beside: Mapping[str, bytes]) -> None:
    """Add a version and make it live, whole or not at all. Other files that a user keeps in the folder stay."""
    with _locked(out) as lock:
        check_replaceable(out)
        _add_version(out, lock, manifest, files, beside)


def copy_version(
    source: Location, model_id: str, out: Location, replacing: str, revise_report: Callable[[bytes], bytes] = bytes
) -> None:
    """Make a version of another model the live one of `out`, if the live one there is still `replacing`."""
    if not (version := read_history(source).find(model_id)):
        raise TemporaryError(f"The model in {source} was replaced during this run. Run it again.")
    manifest = read_manifest(version.folder)
    manifest.verify(manifest.folder(source))
    files = {name: manifest.folder(source) / name for name in manifest.files}
    beside = {name: revise_report(own) if name == REPORT_FILE else own for name, own in version.beside().items()}
    with _locked(out) as lock:
        if read_manifest(out).model_id != replacing:
            raise TemporaryError(f"Another model went live in {out} during this run. Run it again.")
        _add_version(out, lock, manifest, files, beside, version.folder / CONFIG_FILE, str(source))


def restore_version(model: Location, choose: Callable[[History], Version]) -> tuple[Version, Version]:
    """Make the kept version that `choose` picks live. Returns the versions that are live before and after."""
    with _locked(model) as lock:
        history = require_history(model)
        assert history.live
        target = choose(history)
        try:
            manifest = read_manifest(target.folder)
            manifest.verify(manifest.folder(model))
        except DocsieveError as error:
            raise DocsieveError(f"Version {target.model_id} cannot be restored. {error}") from error
        if target.folder != model:
            if (model / CONFIG_FILE).exists() and not _has_config_of(model, history.live):
                (model / CONFIG_FILE).copy_to(model / _VERSIONS / "edited-config.json")
            _switch(model, lock, target, _keep_live(model, history))
        return history.live, target


@contextmanager
def _locked(model: Location) -> Iterator[FileLock | Lease]:
    """On a disk, this leaves no lock file to be copied with the model, and no new folder if nothing was saved."""
    existed = model.exists()
    with hold(model, wait=True) as lock:
        try:
            yield lock
        finally:
            if model.is_local:
                with suppress(OSError):
                    os.remove((model / ".lock").path)
                    if not existed:
                        os.rmdir(model.path)  # Only if it is empty.


def _add_version(
    model: Location,
    lock: FileLock | Lease,
    manifest: Manifest,
    files: Mapping[str, Location],
    beside: Mapping[str, bytes],
    config: Location | None = None,
    promoted_from: str | None = None,
) -> None:
    """`config` is the version's config.json, if it has been saved before. Its bytes are never written anew."""
    history = read_history(model)
    live, weights = _keep_live(model, history), manifest.folder(model)
    previous = live.model_id if live else None
    if live and previous == manifest.model_id:  # The same model again takes its own place, and pushes no other out.
        previous = live.record.previous
    record = Record(manifest.model_id, weights.name, _timestamp(datetime.now(UTC)), previous, promoted_from)
    version, weights_are_new = _new_version(model, record), not weights.exists()
    try:
        for name, file in files.items():
            file.copy_to(weights / name)
        _write_version(version, config or manifest, beside)
        _switch(model, lock, version, live)
    except BaseException:
        with suppress(OSError, TemporaryError):
            lock.check()
            if not _has_config_of(model, version):
                _remove_version(version.folder)
                if not (model / _VERSIONS).listing():
                    (model / _VERSIONS).remove()
                if weights_are_new:
                    weights.remove()
        raise
    try:
        lock.check()
        _prune(model, in_use=history.manifest)
    except (OSError, TemporaryError) as error:
        log.warning("The model is saved. Its oldest versions will be removed at the next save, not now: %s", error)


def _keep_live(model: Location, history: History) -> Version | None:
    """The live version, in a folder of its own, where it outlasts the files at the top."""
    if not history.live or history.live.folder != model:
        return history.live
    kept = _new_version(model, history.live.record)
    _write_version(kept, model / CONFIG_FILE, history.live.beside())
    return kept


def _write_version(version: Version, config: Location | Manifest, beside: Mapping[str, bytes]) -> None:
    if isinstance(config, Location):
        config.copy_to(version.folder / CONFIG_FILE)
    else:
        (version.folder / CONFIG_FILE).write_json(config.to_json())
    for name, content in beside.items():
        (version.folder / name).write_bytes(content)
    (version.folder / _RECORD_FILE).write_json(asdict(version.record))


def _switch(model: Location, lock: FileLock | Lease, version: Version, fallback: Version | None) -> None:
    """Put a version's files at the top. If that fails partway, put back those of `fallback`.

    Only renames follow the writing, so a full disk changes nothing. The old metrics and report go before the old
    config.json does: a process that is killed here may leave the top without them, but never with another model's.
    """
    contents = {CONFIG_FILE: (version.folder / CONFIG_FILE).read_bytes(), **version.beside()}
    staged = {name: model / f".{uuid.uuid4().hex}.partial" for name in contents}
    try:
        for name, content in contents.items():
            staged[name].write_bytes(content)
        lock.check()
        try:
            for name in _BESIDE:
                if (model / name).info().is_file:
                    (model / name).remove()
            for name, file in staged.items():
                file.move_to(model / name)
        except BaseException:
            with suppress(OSError, TemporaryError):
                if fallback:
                    _switch(model, lock, fallback, None)
            raise
    except BaseException:
        with suppress(OSError):
            for file in staged.values():
                file.remove()
        raise


def _prune(model: Location, in_use: Manifest | None) -> None:
    """Keep the live version, the one before it, then the newest. A run may still be reading the weights `in_use`."""
    history = read_history(model)
    assert history.live
    first = history.live.model_id, history.live.record.previous
    kept = sorted(history.versions, key=lambda version: version.model_id not in first)[:KEPT_VERSIONS]
    for folder in _version_folders(model):
        if folder not in [version.folder for version in kept]:
            _remove_version(folder)
    needed = {version.record.weights for version in kept} | ({in_use.folder(model).name} if in_use else set())
    for info in model.listing():
        if _PARTIAL.fullmatch(info.base_name) or (_WEIGHTS.fullmatch(info.base_name) and info.base_name not in needed):
            (model / info.base_name).remove()


def _remove_version(folder: Location) -> None:
    (folder / _RECORD_FILE).remove()
    folder.remove()


def _version_folders(model: Location) -> list[Location]:
    """The newest first, finished or not."""
    versions = model / _VERSIONS
    names = [info.base_name for info in versions.listing()] if model.is_dir() and versions.is_dir() else []
    return [versions / name for name in sorted(filter(_VERSION.fullmatch, names), key=_number, reverse=True)]


def _new_version(model: Location, record: Record) -> Version:
    last = max((_number(folder.name) for folder in _version_folders(model)), default=0)
    return Version(record, model / _VERSIONS / f"{last + 1:04}-{record.model_id}")


def _number(name: str) -> int:
    return int(name.partition("-")[0])


def _read_object(file: Location) -> dict[str, Any] | None:
    """None if the file is missing, or holds no JSON object."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if file.info().is_file and isinstance(content := file.read_json(), dict):
            return content
    return None


def _has_config_of(model: Location, version: Version) -> bool:
    top, own = model / CONFIG_FILE, version.folder / CONFIG_FILE
    return top.exists() and own.exists() and top.read_bytes() == own.read_bytes()


def _timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds")


def _can_create(path: str) -> bool:
    """Found out by trying, before the hours of training and not after."""
    if not os.path.exists(path):
        return _can_create(os.path.dirname(path))
    try:
        tempfile.TemporaryDirectory(dir=path, prefix=".").cleanup()
    except OSError:
        return False
    return True
