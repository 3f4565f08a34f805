"""Writes settings.md from the settings' own docstrings:  python docs/write_settings.py"""

import typing
from pathlib import Path

from docsieve.config.loading import fields
from docsieve.config.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

Give these to `docsieve train` as `--set gnn.depth=3`, or in a YAML file with `--config`. A [sweep](sweeps.md) can vary
any of them. The defaults are those of the `balanced` [preset](training.md#presets). An unknown key is refused.

```yaml
preset: fast
encoder:
  max_tokens: 64
gnn.depth: 3
```
"""


def spelled(value):
    if isinstance(value, tuple):
        return f"[{', '.join(value)}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def page():
    lines, section = [INTRODUCTION.rstrip()], None
    for key, field in fields(Settings):
        if section != (section := key.rpartition(".")[0]):
            about = [type(Settings.model_fields[section].default).__doc__.splitlines()[0], ""] if section else []
            lines += ["", f"## {section or 'Top level'}", "", *about, "| Key | Default | Meaning |", "|---|---|---|"]
        meaning = " ".join((field.description or "").split()).replace("|", r"\|")
        if typing.get_origin(field.annotation) is typing.Literal:
            meaning += f" One of {', '.join(f'`{choice}`' for choice in typing.get_args(field.annotation))}."
        lines.append(f"| `{key}` | {spelled(field.default)} | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
