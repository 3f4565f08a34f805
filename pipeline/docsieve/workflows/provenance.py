"""Where a model came from: its `provenance.json`. It holds no text from the data, and no credentials."""

import json
import platform
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from docsieve.classifier.versions import read_history
from docsieve.config.loading import fields, resolve
from docsieve.config.settings import Settings
from docsieve.config.shorthands import SHORTHANDS
from docsieve.corpus.shards import Corpus, Input
from docsieve.corpus.training_data import TrainingData
from docsieve.errors import without_credentials
from docsieve.install import docsieve_version, installed_version
from docsieve.store.digests import digest
from docsieve.store.location import Location

FRAMES_FOLDER = "frames"
"""The name of the cache's scratch folder in which the Python API stores frames as files."""

_FRAME = re.compile(rf".*/{FRAMES_FOLDER}-[0-9a-f]{{32}}/([^/.]+).*")
_MOST_FILES_NAMED = 10
_LIBRARIES = ("torch", "transformers", "tokenizers", "torch-geometric", "scikit-learn", "numpy", "pyarrow")
_FLAGS = {key: flag for flag, key in SHORTHANDS.items()} | {
    "data.text_columns": "text_column",
    **{f"data.{name}": name for name in ("id_column", "label_column", "label_separator", "group_column")},
}


@dataclass(frozen=True)
class Provenance:
    trained: str
    """When the training began, in UTC."""
    command: str
    """One that repeats the training, however the settings were given."""
    inputs: list[Input]
    rows: dict[str, int]
    relabelled: dict[str, int]
    """How many labels the corrections and the label map changed."""
    software: dict[str, str | None]
    previous: str | None
    """The id of the model that was live in the folder."""

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"


def describe_training(data: TrainingData, corpus: Corpus, out: Location, settings: Settings) -> Provenance:
    words = ["docsieve", "train", *(_name(str(place)) for place in data.labelled)]
    flags = [("--unlabelled", place) for place in data.unlabelled]
    for flag, given in (*flags, ("--corrections", data.corrections), ("--label-map", data.label_map)):
        words += [flag, _name(str(given))] if given else []
    words += ["--out", str(out), *_setting_flags(settings)]
    software = {"docsieve": docsieve_version(), "python": platform.python_version()}
    live = read_history(out).live
    return Provenance(
        trained=datetime.now(UTC).isoformat(timespec="seconds"),
        command=shlex.join(words),
        inputs=list(_inputs(corpus.inputs)),
        rows={split: corpus.rows(split) for split in corpus.shards},
        relabelled={note.kind: note.count for note in corpus.notes if note.kind in ("corrections", "label_map")},
        software=software | {name: installed_version(name) for name in _LIBRARIES},
        previous=live.model_id if live else None,
    )


def flat_settings(settings: Settings) -> dict[str, Any]:
    """Every setting by its dotted key, fit to be recorded."""
    values = {key: attrgetter(key)(settings) for key, _ in fields(Settings)}
    return {key: without_credentials(value) if isinstance(value, str) else value for key, value in values.items()}


def _name(source: str) -> str:
    frame = _FRAME.fullmatch(source)
    return f"<{frame[1]}>" if frame else source


def _inputs(files: Sequence[Input]) -> Iterator[Input]:
    """Many files in one role are recorded as their folder, with a digest of their digests."""
    for role in dict.fromkeys(file.role for file in files):
        own = [replace(file, source=_name(file.source)) for file in files if file.role == role]
        if len(own) <= _MOST_FILES_NAMED:
            yield from own
        else:
            folder = posixpath.dirname(posixpath.commonprefix([file.source for file in own]))
            yield Input(role, f"{folder}/", digest([file.digest for file in own]), sum(file.rows for file in own))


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
