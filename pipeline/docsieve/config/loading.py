"""From a preset, a YAML file and `--set` to validated settings."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from docsieve.config.presets import PRESETS
from docsieve.config.settings import Settings
from docsieve.errors import DocsieveError
from docsieve.store.location import Location


def resolve(*layers: Mapping[str, Any]) -> Settings:
    """The chosen preset with each layer on top, later ones winning. Keys may be nested or dotted (`gnn.k1`)."""
    chosen = _merge(*layers)
    base = validated(Settings, {key: chosen[key] for key in ("model", "preset") if key in chosen})
    presets = getattr(base.family.module("settings"), "PRESETS", PRESETS)
    return validated(Settings, _merge(presets[base.preset], chosen))


def read_yaml(file: Location) -> dict[str, Any]:
    try:
        content = yaml.safe_load(file.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise DocsieveError(f"Cannot read {file} as YAML: {error}") from error
    if not isinstance(content, dict | None):
        raise DocsieveError(f"{file} must hold `key: value` lines, such as `seed: 1`.")
    return content or {}


def parse_assignment(text: str) -> dict[str, Any]:
    """`--set gnn.k1=10` as a layer. A value stays a string for its setting to convert, unless it is null or a list."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise DocsieveError(f'--set takes KEY=VALUE, such as gnn.depth=3, not "{text}".')
    if value.startswith("[") and value.endswith("]"):
        return {key: [item.strip().strip("\"'") for item in value[1:-1].split(",")]}
    return {key: None if value in ("null", "None") else value}


def fields(section: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting under `section`, by its dotted key."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def validated[Model: BaseModel](section: type[Model], values: Mapping[str, Any]) -> Model:
    """`section` built from `values`, or one error that names each wrong key."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        problems = []
        for found in error.errors():
            key = ".".join(map(str, found["loc"]))
            if found["type"] != "extra_forbidden":
                problems.append(f"{key} cannot be {found['input']!r}: {found['msg']}.")
                continue
            known = [name for name, _ in fields(section)]
            close = [name for name in known if name.endswith(f".{key}")] or difflib.get_close_matches(key, known)
            hint = f"Did you mean {' or '.join(close)}?" if close else "docs/settings.md lists the settings."
            problems.append(f'There is no setting "{key}". {hint}')
        raise DocsieveError(" ".join(problems)) from None


def _merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        for dotted, given in layer.items():
            key, _, rest = str(dotted).partition(".")
            value = {rest: given} if rest else given
            if isinstance(value, Mapping):
                value = _merge(merged[key], value) if isinstance(merged.get(key), dict) else _merge(value)
            merged[key] = value
    return merged
