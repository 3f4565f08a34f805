"""What a sweep keeps in its folder as it goes, so that a killed one resumes."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

from docsieve.engine.trials import Result
from docsieve.errors import DocsieveError
from docsieve.store.location import Location
from docsieve.sweeps.trials import Trial

_FORMAT = 1


@dataclass(frozen=True)
class SweepFolder:
    root: Location

    @property
    def private(self) -> Location:
        return self.root / "_sweep"

    def refuse_if_foreign(self) -> None:
        if self.root.info().is_file or (
            not self.private.exists() and any(not info.base_name.startswith(".") for info in self.root.listing())
        ):
            raise DocsieveError(f"{self.root} holds something that is not a sweep. Choose a new folder for --out.")

    def result(self, trial: Trial) -> Result | None:
        stored = self._read(f"trial-{trial.key}")
        return stored and Result(**stored)

    def keep_result(self, trial: Trial, result: Result) -> None:
        if result.status != "failed":  # The next run tries a failed one again.
            self._write(f"trial-{trial.key}", asdict(result))

    def suggestions(self, search: str) -> list[dict[str, Any]]:
        return self._read(f"suggestions-{search}") or []

    def keep_suggestions(self, search: str, suggestions: list[dict[str, Any]]) -> None:
        self._write(f"suggestions-{search}", suggestions)

    def _read(self, name: str) -> Any:
        """None for what another version wrote: its scores need not be this one's."""
        file = self.private / f"{name}.json"
        stored = file.read_json() if file.exists() else {}
        return stored["value"] if stored.get("version") == [_FORMAT, version("docsieve")] else None

    def _write(self, name: str, value: Any) -> None:
        (self.private / f"{name}.json").write_json({"version": [_FORMAT, version("docsieve")], "value": value})
