"""Tonight's input files, and whether an earlier one is gone."""

from collections.abc import Sequence

from docsieve.config.classify import ClassifyOptions
from docsieve.corpus.listing import find_inputs
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.store.location import Location
from docsieve.store.outages import is_temporary


class Inputs:
    def __init__(self, names: Sequence[str], options: ClassifyOptions, out: Location, model: Location) -> None:
        named = [Location.of(name) for name in filter(None, names)]
        for place in named:
            if f"{place}/".startswith(f"{out}/"):
                raise DocsieveError(
                    f"The input {place} is inside --out, which holds only results. Choose another --out."
                )
        self._listing = find_inputs(names, exclude=options.exclude, allow_empty=options.allow_empty)
        ours = (f"{out}/", f"{model}/")
        self.files = {file.source: file for file in self._listing.files if not file.source.startswith(ours)}
        """By source."""
        if not self.files and not options.allow_empty:
            raise DocsieveError(
                "No input files, apart from the results and the model. If that is normal, pass --allow-empty."
            )
        # A source is a URI without its options, such as an endpoint. Tonight's URIs of the same bucket have them.
        self._buckets = {_bucket(str(place)): place for place in (out, *named) if not place.is_local}

    def is_superseded(self, source: str) -> bool:
        """Whether it is a data file that one of tonight's Delta tables no longer holds."""
        return source not in self.files and self._listing.is_superseded(source)

    def is_gone(self, source: str) -> bool:
        """A file that is only excluded, or not named tonight, is not gone. Finding that out takes a request."""
        if source in self.files:
            return False
        try:
            place = self._locate(source)  # With links resolved: a move may leave one behind.
            return self.is_superseded(source) or str(place) in self.files or not place.info().is_file
        except (OSError, ValueError, DocsieveError) as error:
            if is_temporary(error):
                raise
            log.warning("Cannot tell whether %s is gone, so its results stay: %s", source, error)
            return False

    def _locate(self, source: str) -> Location:
        known = self._buckets.get(_bucket(source))
        return known.at(source.partition("://")[2]) if known else Location.of(source)


def _bucket(uri: str) -> str:
    return "/".join(uri.split("/")[:3])
