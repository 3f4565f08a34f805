"""From keywords, which have the names of the commands' flags, to settings."""

import os
from collections.abc import Collection, Mapping
from typing import Any

from docsieve.config.loading import parse_assignment, read_yaml, resolve, validated
from docsieve.config.reading import ReadSettings
from docsieve.config.run import RunOptions
from docsieve.config.settings import Settings
from docsieve.config.shorthands import SHORTHANDS
from docsieve.store.location import Location


class Keywords:
    """Each method takes the keywords that it knows out of `rest`. As with a flag, None means not given."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.rest = {key: _plain(value) for key, value in given.items()}

    def take(self, names: Collection[str]) -> dict[str, Any]:
        taken = {name: self.rest.pop(name) for name in names if name in self.rest}
        return {name: value for name, value in taken.items() if value is not None}

    def run_options(self) -> RunOptions:
        return validated(RunOptions, self.take(RunOptions.model_fields))

    def reading(self) -> dict[str, Any]:
        """The `ReadSettings` that were given."""
        reading = self.take([*ReadSettings.model_fields, "text_column", "no_header"])
        if (columns := reading.pop("text_column", reading.get("text_columns"))) is not None:
            reading["text_columns"] = [columns] if isinstance(columns, str) else columns
        if reading.pop("no_header", False):
            reading["header"] = False
        return reading

    def settings(self) -> Settings:
        """In the command's order: the preset, `config`, the flags, then `set`. All other keywords are settings."""
        config = self.take(["config"]).get("config")
        assignments = self.take(["set"]).get("set", {})
        if not isinstance(assignments, Mapping):
            texts = [assignments] if isinstance(assignments, str) else assignments
            assignments = {key: value for text in texts for key, value in parse_assignment(text).items()}
        # `encoder` is a flag, and also a group of settings.
        flags = self.take([flag for flag in SHORTHANDS if not isinstance(self.rest.get(flag), Mapping)])
        return resolve(
            {} if config is None else read_yaml(Location.of(config)),
            {SHORTHANDS[flag]: value for flag, value in flags.items()},
            {"data": self.reading()},
            self.rest,
            assignments,
        )


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value
