"""Files of results. The footer of each predictions file says what it was made from, and is the only proof of that."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.corpus.batches import REJECTED
from docsieve.errors import DocsieveError
from docsieve.nightly.drift import Profile
from docsieve.nightly.output import Pair
from docsieve.store.digests import digest
from docsieve.store.location import Location

FORMAT = 1
_FOOTER_KEY = "docsieve"


@dataclass
class Tally:
    """What became of some rows."""

    profile: Profile = field(default_factory=Profile)
    reasons: Counter[str] = field(default_factory=Counter)
    abstained: int = 0

    @classmethod
    def from_json(cls, text: str) -> Tally:
        stored = json.loads(text)
        return cls(Profile.from_json(stored["profile"]), Counter(stored["reasons"]), stored.get("abstained", 0))

    def to_json(self) -> str:
        stored = {"profile": self.profile.to_json(), "reasons": self.reasons, "abstained": self.abstained}
        return json.dumps(stored, separators=(",", ":"))

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.profile + other.profile, self.reasons + other.reasons, self.abstained + other.abstained)


class Results(NamedTuple):
    predictions: pa.Table
    rejected: pa.Table
    tally: Tally


class Origin(NamedTuple):
    """Which version of which input file was classified, how, and by which run."""

    source: str
    size: int
    mtime_ns: int
    setup: str
    run: str

    @property
    def key(self) -> str:
        """Equal for runs that would give the same results."""
        return digest([FORMAT, self.source, self.size, self.mtime_ns, self.setup])


@dataclass(frozen=True, slots=True)
class Record:
    origin: Origin
    predicted: int
    rejected: int
    tally: str
    """As JSON, because a run holds one for each new file."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Record:
        return cls(Origin(**stored["origin"]), stored["predicted"], stored["rejected"], stored["tally"])

    def to_json(self) -> dict[str, Any]:
        counts = {"predicted": self.predicted, "rejected": self.rejected}
        return {"origin": self.origin._asdict(), **counts, "tally": self.tally}

    @property
    def rows(self) -> int:
        return self.predicted + self.rejected


def write_results(pair: Pair, origin: Origin, schema: pa.Schema, pieces: Iterable[Results]) -> Record:
    """Stream `pieces` to the two files. The predictions appear last, so where they exist the pair is whole."""
    total = Tally()
    with pair.predictions.writing() as stream, _writer(stream, schema) as predictions, ExitStack() as stack:
        rejected = None
        for piece in pieces:
            total += piece.tally
            if count := len(piece.predictions):
                run = pa.repeat(origin.run, count)
                predictions.write_table(piece.predictions.set_column(schema.get_field_index("run"), "run", run))
            if len(piece.rejected):
                if rejected is None:
                    rejected = stack.enter_context(_writer(stack.enter_context(pair.rejected.writing()), REJECTED))
                rejected.write_table(piece.rejected)
        record = Record(origin, total.profile.documents, total.reasons.total(), total.to_json())
        predictions.add_key_value_metadata({_FOOTER_KEY: json.dumps({"format": FORMAT, **record.to_json()})})
    return record


def read_results(pair: Pair) -> Results:
    """All of a pair, which must fit in memory."""
    with pair.predictions.open() as stream:
        file = pq.ParquetFile(stream)
        record, predictions = _record_in(file), file.read()
    rejected = pair.rejected.read_table() if record.rejected else REJECTED.empty_table()
    return Results(predictions, rejected, Tally.from_json(record.tally))


def read_record(predictions: Location) -> Record:
    with predictions.open() as stream:
        try:
            return _record_in(pq.ParquetFile(stream))
        except (ValueError, KeyError) as error:
            raise DocsieveError(
                f"{predictions} is damaged, or this version of docsieve did not write it. Move it away and run again."
            ) from error


def _record_in(file: pq.ParquetFile) -> Record:
    stored = json.loads((file.metadata.metadata or {})[_FOOTER_KEY.encode()])
    if stored["format"] != FORMAT:
        raise ValueError(f"format {stored['format']}")
    return Record.from_json(stored)


def _writer(stream: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(stream, schema, compression="zstd")
