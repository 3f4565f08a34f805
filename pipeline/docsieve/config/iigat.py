"""IIGAT's settings, and what each preset changes in them."""

from typing import Any

from docsieve.config.base import Section


class IigatSettings(Section):
    """The per-document word graphs, the network and its training."""


PRESETS: dict[str, dict[str, Any]] = {"fast": {}, "balanced": {}, "best": {}, "paper": {}}
"""For each preset, its changes to the whole settings tree when the model is IIGAT."""
