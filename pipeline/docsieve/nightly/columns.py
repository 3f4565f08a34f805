"""The columns of `predictions/`. All of its files have the same, so that every reader takes them as one table."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.corpus.kept import common_schema, conform
from docsieve.errors import DocsieveError
from docsieve.store.digests import digest

PREDICTIONS = pa.schema(
    {
        "id": pa.string(),
        "label": pa.string(),
        "confidence": pa.float32(),
        "abstained": pa.bool_(),
        "words": pa.list_(pa.string()),
        "source": pa.string(),
        "row": pa.int64(),
        "model": pa.string(),
        "run": pa.string(),
    }
)
TOP = pa.schema({"top_labels": pa.list_(pa.string()), "top_confidences": pa.list_(pa.float32())})
ANSWERS = ("label", "confidence", "abstained", "words", *TOP.names)
"""The columns that come from the classifier."""

_RESERVED = {"", *PREDICTIONS.names, *TOP.names}


def predictions_schema(keep: Sequence[str], *, several: bool, top: bool) -> pa.Schema:
    listed = ("label", "confidence") if several else ()
    ours = (field.with_type(pa.list_(field.type)) if field.name in listed else field for field in PREDICTIONS)
    return pa.schema([*ours, *(TOP if top else ()), *(pa.field(name, pa.string()) for name in kept_names(keep))])


def input_columns(schema: pa.Schema) -> list[str]:
    """The id and the kept columns."""
    return ["id", *(name for name in schema.names if name not in _RESERVED)]


def kept_names(names: Sequence[str]) -> list[str]:
    """A name that is taken, such as `label`, becomes `input_label`. Like SQL engines, this ignores case."""
    taken, given = set(_RESERVED), {name.lower() for name in names}
    kept = []
    for own in names:
        name = own
        while name.lower() in taken or (name != own and name.lower() in given):
            name = f"input_{name}"
        taken.add(name.lower())
        kept.append(name)
    return kept


def union(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, as it was first spelled, in a type that holds all of its values and that Parquet gives back."""
    return _union(tuple(dict.fromkeys(schemas)))


def widen(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` with the columns of `schema`, which is a `union` that includes its own."""
    if sorted(table.column_names) == sorted(schema.names) and (ordered := table.select(schema.names)).schema == schema:
        return ordered
    spelling = {name.lower(): name for name in schema.names}
    table = table.rename_columns([spelling[name.lower()] for name in table.column_names])
    for field in table.schema:
        if pa.types.is_integer(field.type) and pa.types.is_floating(kind := schema.field(field.name).type):
            try:
                table[field.name].cast(kind)
            except pa.ArrowInvalid:
                raise _WouldRound(field.name) from None
    return conform(table, schema)


def without_rounding[Result](write: Callable[[pa.Schema], Result], schema: pa.Schema) -> Result:
    """Call `write`, which widens tables. Floats cannot hold every integer, and such a column is written as strings."""
    while True:
        try:
            return write(schema)
        except _WouldRound as error:
            schema = schema.set(schema.get_field_index(error.column), pa.field(error.column, pa.string()))


class _WouldRound(DocsieveError):
    def __init__(self, column: str) -> None:
        super().__init__(f'The files disagree on the type of "{column}". Run `docsieve classify` again to settle it.')
        self.column = column


@lru_cache(64)
def columns_key(schema: pa.Schema) -> str:
    return digest([[field.name, str(field.type)] for field in schema])[:16]


@lru_cache(64)
def _union(schemas: tuple[pa.Schema, ...]) -> pa.Schema:
    spelling: dict[str, str] = {}
    respelled = [
        pa.schema(field.with_name(spelling.setdefault(field.name.lower(), field.name)) for field in schema)
        for schema in schemas
    ]
    empty = pa.BufferOutputStream()
    pq.ParquetWriter(empty, common_schema(respelled)).close()
    return pq.ParquetFile(empty.getvalue()).schema_arrow.remove_metadata()
