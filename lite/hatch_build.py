"""Takes the package from `../pipeline`, so that the repository holds no second copy."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        in_an_sdist = (root / "PKG-INFO").exists()
        package = root / "docsieve" if in_an_sdist else root.parent / "pipeline/docsieve"
        build_data["force_include"][str(package)] = "docsieve"
