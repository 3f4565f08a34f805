"""All that decides a file's results, apart from the file."""

from functools import cached_property

import pyarrow as pa

from docsieve.config.base import Section
from docsieve.config.reading import ReadSettings
from docsieve.nightly.columns import predictions_schema
from docsieve.store.digests import digest


class Setup(Section):
    model: str
    reading: ReadSettings
    keep: tuple[str, ...] = ()
    keep_all: bool = False
    several: bool = False
    """Whether the model gives a text several labels."""
    budget: float | None = None
    """None when the model takes no shortcut."""
    precision: float | None = None
    explain: bool = False
    top: int | None = None
    other: str | None = None

    @cached_property
    def key(self) -> str:
        return digest(self._choices())

    @cached_property
    def columns(self) -> pa.Schema:
        """Without those that `keep_all` finds in the files."""
        return predictions_schema(self.keep, several=self.several, top=bool(self.top))

    @property
    def is_fastest(self) -> bool:
        """Whether no encoder runs."""
        return self.budget == 100

    def changes_from(self, earlier: Setup) -> list[str]:
        before, after = earlier._choices(), self._choices()
        pairs = ((name, before.get(name, "not set"), after.get(name, "not set")) for name in before | after)
        return [f"{name} was {was}, now {now}" for name, was, now in pairs if was != now]

    def _choices(self) -> dict[str, str]:
        """Stored results carry a digest of this, so an option that is off must add nothing to it."""
        optional = {
            "the shortcuts' budget": self.budget,
            "--precision": self.precision,
            "--explain": self.explain,
            "--top": self.top,
            "--other": self.other,
            "--keep-all": self.keep_all,
            "--quote": self.reading.quote,
            "--escape": self.reading.escape,
            "--no-header": not self.reading.header,
            "--sheet": self.reading.sheet,
        }
        return {
            "the model": self.model,
            "--text-column": ", ".join(self.reading.text_columns),
            "--id-column": self.reading.id_column or "not set",
            "--encoding": self.reading.encoding or "not set",
            "--format": self.reading.format or "not set",
            "--keep": ", ".join(self.keep) or "not set",
            **{name: "on" if value is True else str(value) for name, value in optional.items() if value},
        }
