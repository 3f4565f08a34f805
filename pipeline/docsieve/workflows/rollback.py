"""`docsieve rollback`: making an earlier version of a model the live one."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from docsieve.classifier.manifest import CONFIG_FILE
from docsieve.classifier.versions import (
    METRICS_FILE,
    PROVENANCE_FILE,
    History,
    Record,
    Version,
    read_history,
    require_history,
    restore_version,
)
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.store.location import Location


@dataclass(frozen=True)
class SplitScores:
    split: str
    texts: int
    accuracy: float
    macro_f1: float


@dataclass(frozen=True)
class ListedVersion(Record):
    live: bool = False
    scores: SplitScores | None = None
    """From its training: on the test split, or without one on validation."""
    provenance: dict[str, Any] | None = None


def roll_back(model: Location, to: str | None = None) -> tuple[Version, Version]:
    """To the previous version, or the one whose id starts with `to`. Returns the live versions before and after."""
    _require_versions(model)  # Before a lock is made in a folder that may be no model.
    return restore_version(model, partial(_previous, model) if to is None else partial(_named, model, to))


def list_versions(model: Location) -> list[ListedVersion]:
    """The newest first."""
    history = _require_versions(model)
    if history.live and not history.manifest:
        log.warning("The config.json in %s cannot be used. `--to %s` restores it.", model, history.live.model_id)
    return [
        ListedVersion(
            **vars(version.record),
            live=version == history.live,
            scores=_scores(version.read(METRICS_FILE) or {}),
            provenance=version.read(PROVENANCE_FILE),
        )
        for version in history.versions
    ]


def _require_versions(model: Location) -> History:
    if (model / CONFIG_FILE).exists() and not read_history(model).live:
        raise DocsieveError(
            f"The config.json in {model} cannot be used, and the folder keeps no version to restore. "
            "Copy the model there again, or train it again into another folder."
        )
    return require_history(model)


def _previous(model: Location, history: History) -> Version:
    assert history.live
    if previous := history.find(history.live.record.previous):
        return previous
    if not history.manifest:  # All that there is to undo is the damage.
        return history.live
    others = ", ".join(version.model_id for version in history.versions if version != history.live)
    hint = f" Name one of the others with --to: {others}." if others else ""
    raise DocsieveError(f"{model} keeps no version from before the live one, {history.live.model_id}.{hint}")


def _named(model: Location, start: str, history: History) -> Version:
    found = [version for version in history.versions if start and version.model_id.startswith(start)]
    if len(found) != 1:
        kept = ", ".join(version.model_id for version in history.versions)
        raise DocsieveError(f'--to "{start}" does not name one version of {model}. It keeps: {kept}.')
    return found[0]


def _scores(metrics: dict[str, Any]) -> SplitScores | None:
    for split in ("test", "validation"):
        if found := metrics.get(split):
            return SplitScores(split, found["texts"], found["accuracy"], found["macro_f1"])
    return None
