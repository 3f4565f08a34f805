"""Self-contained HTML pages from the templates beside this file. Every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("docsieve.report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(percent="{:.1%}".format, whole_percent=_whole_percent, thousands="{:,}".format)
    return "".join(filter(str.strip, environment.get_template(template).render(values).splitlines(keepends=True)))


def _whole_percent(share: float) -> str:
    """For sentences. It never rounds to all or to none."""
    return f"{share:.0%}" if 0.01 <= share <= 0.99 or share in (0, 1) else "under 1%" if share < 0.5 else "over 99%"
