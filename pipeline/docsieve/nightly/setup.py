"""All that decides a file's results, apart from the file."""

from functools import cached_property

from docsieve.config.base import Section
from docsieve.config.reading import ReadSettings
from docsieve.store.digests import digest


class Setup(Section):
    model: str
    reading: ReadSettings
    keep: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        return digest(self._choices())

    def changes_from(self, earlier: "Setup") -> list[str]:
        before = earlier._choices()
        return [f"{name} was {before[name]}, now {now}" for name, now in self._choices().items() if now != before[name]]

    def _choices(self) -> dict[str, str]:
        return {
            "the model": self.model,
            "--text-column": ", ".join(self.reading.text_columns),
            "--id-column": self.reading.id_column or "not set",
            "--encoding": self.reading.encoding or "not set",
            "--format": self.reading.format or "not set",
            "--keep": ", ".join(self.keep) or "not set",
        }
