"""Where a model came from: its `provenance.json`. It holds no text from the data, and no credentials."""

import json
import platform
import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from docsieve.classifier.versions import read_history
from docsieve.config.loading import fields, resolve
from docsieve.config.settings import Settings
from docsieve.config.shorthands import SHORTHANDS
from docsieve.corpus.listing import find_files
from docsieve.corpus.shards import Corpus
from docsieve.corpus.training_data import TrainingData
from docsieve.errors import without_credentials
from docsieve.install import docsieve_version, installed_version
from docsieve.store.digests import digest, file_digest
from docsieve.store.location import Location

FRAMES_FOLDER = "frames"
"""The name of the cache's scratch folder in which the Python API stores frames as files."""

_FRAME = re.compile(rf".*/{FRAMES_FOLDER}-[0-9a-f]{{32}}/([^/.]+).*")
_LIBRARIES = ("torch", "transformers", "tokenizers", "torch-geometric", "scikit-learn", "numpy", "pyarrow")
_FLAGS = {key: flag for flag, key in SHORTHANDS.items()} | {
    "data.text_columns": "text_column",
    **{f"data.{name}": name for name in ("id_column", "label_column", "label_separator", "group_column")},
}


@dataclass(frozen=True)
class Input:
    role: str
    """`labelled`, `unlabelled`, `corrections` or `label-map`."""
    name: str
    files: int
    bytes: int
    digest: str
    """Of one file, the start of its SHA-256. Of several, a digest of their names and digests."""


@dataclass(frozen=True)
class Provenance:
    trained: str
    """When the training began, in UTC."""
    command: str
    """One that repeats the training, however the settings were given."""
    inputs: list[Input]
    rows: dict[str, int]
    software: dict[str, str | None]
    previous: str | None
    """The id of the model that was live in the folder."""

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"


def describe_training(data: TrainingData, corpus: Corpus, out: Location, settings: Settings) -> Provenance:
    """Call it as soon as the corpus has been read: hours later, the files may have changed."""
    words = ["docsieve", "train"]
    for role, place in _roles(data):
        words += [_name(place)] if role == "labelled" else [f"--{role}", _name(place)]
    words += ["--out", str(out), *_setting_flags(settings)]
    software = {"docsieve": docsieve_version(), "python": platform.python_version()}
    live = read_history(out).live
    return Provenance(
        trained=datetime.now(UTC).isoformat(timespec="seconds"),
        command=shlex.join(words),
        inputs=[_describe_input(role, place) for role, place in _roles(data)],
        rows={split: corpus.rows(split) for split in corpus.shards},
        software=software | {name: installed_version(name) for name in _LIBRARIES},
        previous=live.model_id if live else None,
    )


def flat_settings(settings: Settings) -> dict[str, Any]:
    """Every setting by its dotted key, fit to be recorded."""
    values = {key: attrgetter(key)(settings) for key, _ in fields(Settings)}
    return {key: without_credentials(value) if isinstance(value, str) else value for key, value in values.items()}


def _roles(data: TrainingData) -> Iterator[tuple[str, Location]]:
    yield from (("labelled", place) for place in data.labelled)
    yield from (("unlabelled", place) for place in data.unlabelled)
    for role, place in (("corrections", data.corrections), ("label-map", data.label_map)):
        if place:
            yield role, place


def _name(place: Location) -> str:
    frame = _FRAME.fullmatch(place.path)
    return f"<{frame[1]}>" if frame else str(place)


def _describe_input(role: str, place: Location) -> Input:
    files = find_files([place])
    digests = [file_digest(file.location) for file in files]
    whole = digests[0] if len(files) == 1 else digest([[file.relative for file in files], digests])
    return Input(role, _name(place), len(files), sum(file.size for file in files), whole)


def _setting_flags(settings: Settings) -> Iterator[str]:
    """The model, the preset, and each setting that differs from the preset's."""
    chosen = {"model": settings.model, "preset": settings.preset}
    defaults = flat_settings(resolve(chosen))
    for key, value in flat_settings(settings).items():
        if key not in chosen and value == defaults[key]:
            continue
        flag, items = "--" + _FLAGS.get(key, "").replace("_", "-"), value if isinstance(value, tuple) else (value,)
        if key not in _FLAGS or value is None or isinstance(value, bool):
            text = ",".join("null" if item is None else str(item) for item in items)
            yield from ("--set", f"{key}=[{text}]" if isinstance(value, tuple) else f"{key}={text}")
        else:
            yield from (f"{flag}={item}" for item in items)
