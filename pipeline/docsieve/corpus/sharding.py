"""The first stage: read a labelled corpus, validate it, split it and shard it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from docsieve.config.reading import ReadSettings
from docsieve.config.settings import Settings
from docsieve.corpus.files import InputFile
from docsieve.corpus.labels import Labelling, look_alikes, unsplit_labels
from docsieve.corpus.layout import training_files
from docsieve.corpus.public import fetch
from docsieve.corpus.reader import Part, read_part, split_file
from docsieve.corpus.shards import Corpus, class_column, class_numbers
from docsieve.corpus.splits import SPLITS, Cut, check_classes, class_spellings, hash_keys, label_key
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.local import Engine, LocalEngine, gather
from docsieve.errors import DocsieveError
from docsieve.progress import log, progress
from docsieve.store.cache import Cache
from docsieve.store.digests import file_digest
from docsieve.store.location import Location

_TASK_BYTES = 16 << 20
_SHARD_BYTES = 128 << 10, 4 << 20  # Enough shards to share a small corpus out, and not too many for a large one.
_MOST_REJECTED = 0.5


@dataclass(frozen=True)
class _Reading:
    """One worker's parts, all from the files of one split."""

    split: str
    number: int
    parts: Sequence[Part]
    shard_bytes: int


@dataclass
class _Read:
    pieces: list[Location] = field(default_factory=list)
    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)


def demo_corpus(cache: Cache) -> Location:
    return cache.stage("demo", 1, scipy.__version__, lambda folder: fetch("demo", folder / "data")) / "data"


def read_corpus(engine: Engine, cache: Cache, data: TrainingData, settings: Settings) -> Corpus:
    return shard_corpus(
        engine, cache, training_files(data.labelled[0] if data.labelled else demo_corpus(cache)), settings
    )


def shard_corpus(engine: Engine, cache: Cache, files: dict[str, list[InputFile]], settings: Settings) -> Corpus:
    def build(folder: Location) -> None:
        readings = [reading for split in files for reading in _readings(split, files[split], settings.data)]
        # One task's worth of data is read here at once, so that a mistake in it does not wait for a cluster.
        small = sum(file.size for found in files.values() for file in found) < _TASK_BYTES
        workers = LocalEngine() if small else engine
        with progress("Reading the corpus") as report:
            read = gather(workers.map(partial(_read, folder / "raw", settings.data), readings), len(readings), report)
        for split in files:
            _check_readable(split, [found for one, found in zip(readings, read, strict=True) if one.split == split])
        pieces = [piece for found in read for piece in found.pieces]
        left_out = sum((found.left_out for found in read), Counter[str]())
        _split(workers, folder, pieces, files, left_out, settings)
        (folder / "raw").remove()

    content = {split: [_identity(file) for file in found] for split, found in files.items()}
    corpus = Corpus.read(cache.stage("corpus", 3, [content, settings.data, settings.split], build))
    sizes = ", ".join(f"{corpus.rows(split):,} {split}" for split in SPLITS)
    log.info("%s texts, in %d classes%s", sizes, len(corpus.labels), ", several for a text" * corpus.labelling.several)
    for note in (*corpus.notes, *look_alikes(corpus.labels)):
        log.warning("%s", note)
    return corpus


def group_parts(files: Sequence[InputFile], settings: ReadSettings, task_bytes: int) -> list[list[Part]]:
    """The files' parts in order, with small files put together so that each group is worth a task."""
    groups: list[list[Part]] = []
    room = 0
    for file in files:
        for part in split_file(file, settings, task_bytes):
            if room < file.size or not groups:
                groups.append([])
                room = task_bytes
            groups[-1].append(part)
            room -= file.size
    return groups


def labelled_rows(parts: Sequence[Part], settings: ReadSettings, left_out: Counter[str]) -> Iterator[pa.Table]:
    """The rows that have a text and a label. The others are counted in `left_out`."""
    for part in parts:
        for batch in read_part(part, settings, labelled=True):
            left_out.update(reason.partition(":")[0] for reason in batch.rejected["reason"].to_pylist())
            rows = batch.documents.filter(pc.utf8_trim_whitespace(pc.field("label")) != "")
            left_out += Counter({"no label": len(batch.documents) - len(rows)})
            if len(rows):
                yield rows


def split_keys(rows: pa.Table) -> np.ndarray:
    """The hash by which each of `labelled_rows` is put in a split."""
    pairs = zip(rows["group"].to_pylist(), rows["text"].to_pylist(), strict=True)
    return hash_keys(group or text for group, text in pairs)


def plan_cut(
    cells: Sequence[str], keys: np.ndarray, given: Collection[str], settings: Settings
) -> tuple[Labelling, Cut, Counter[str]]:
    """From the training file's label cells and `split_keys`. Also counts the labels that stay in training."""
    labelling = Labelling.of(cells, settings.data.label_separator)
    lists = labelling.read(cells)
    labels, hashes = [label for own in lists for label in own], keys.repeat(np.fromiter(map(len, lists), int))
    names = sorted({label_key(label) for label in set(labels)})
    classes = class_numbers(labels, names)
    check_classes(np.bincount(classes), names, settings.data.label_column)
    cut = Cut.plan(hashes, classes, given, settings.split)
    return labelling, cut, Counter(label for label, split in zip(labels, cut.splits(hashes), strict=True) if split == 0)


def describe_left_out(left_out: Counter[str]) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.most_common(5))
    return f"Rows left out: {left_out.total():,}. Reasons: {reasons}."


def _identity(file: InputFile) -> list[str | bool | None]:
    """All that decides which rows a file gives."""
    return [file.location.name, file.folder, file.alone, file_digest(file.location)]


def _readings(split: str, files: list[InputFile], settings: ReadSettings) -> Iterator[_Reading]:
    shard_bytes = int(np.clip(sum(file.size for file in files) // 8, *_SHARD_BYTES))
    for number, parts in enumerate(group_parts(files, settings, _TASK_BYTES)):
        yield _Reading(split, number, parts, shard_bytes)


def _read(folder: Location, settings: ReadSettings, reading: _Reading) -> _Read:
    read = _Read()
    for rows in _even_pieces(labelled_rows(reading.parts, settings, read.left_out), reading.shard_bytes):
        read.pieces.append(folder / f"{reading.split}-{reading.number:05}-{len(read.pieces):05}.parquet")
        read.pieces[-1].write_table(rows.select(["text", "label"]).append_column("hash", [split_keys(rows)]))
        read.rows += len(rows)
    return read


def _check_readable(split: str, read: list[_Read]) -> None:
    left_out = sum((found.left_out for found in read), Counter[str]())
    unread = left_out.total() - left_out["no label"]
    if unread > _MOST_REJECTED * (unread + sum(found.rows for found in read)):
        raise DocsieveError(
            f"Most rows of the {split} split cannot be read. {describe_left_out(left_out)} Check its files and columns."
        )


def _even_pieces(tables: Iterator[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows, cut each time their texts pass a multiple of `size` bytes, however they were batched."""
    held: list[pa.Table] = []
    total = 0
    for table in tables:
        ends = total + np.cumsum(pc.binary_length(table["text"]), dtype=np.int64)
        start = 0
        for last in np.flatnonzero(np.diff(ends // size, prepend=total // size)).tolist():
            yield pa.concat_tables([*held, table[start : last + 1]]).combine_chunks()
            held, start = [], last + 1
        held += [table[start:]] if start < len(table) else []
        total = ends[-1]
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _split(
    engine: Engine,
    folder: Location,
    pieces: list[Location],
    given: dict[str, list[InputFile]],
    left_out: Counter[str],
    settings: Settings,
) -> None:
    tables = [piece.read_table(["label", "hash"]) for piece in pieces if piece.name.startswith("train")]
    cells = [cell for table in tables for cell in table["label"].to_pylist()]
    hashes = np.concatenate([np.empty(0), *(table["hash"] for table in tables)])
    labelling, cut, trained = plan_cut(cells, hashes, given, settings)
    spellings = class_spellings(trained)
    names = [found[0].strip() for found in spellings]
    with progress("Splitting the corpus") as report:
        write = partial(_write_shards, folder, cut, names, labelling)
        written = gather(engine.map(write, pieces), len(pieces), report)

    notes = [f"One class, whatever the case and spaces: {found}." for found in spellings if len(found) > 1]
    notes += [describe_left_out(left_out)] if left_out else []
    shards = {split: [entries[split] for entries in written if split in entries] for split in SPLITS}
    notes += [f"The {split} split is empty: the data is too small." for split in SPLITS[1:2] if not shards[split]]
    notes += [] if labelling.several else unsplit_labels(names)
    index = {"labels": names, "shards": shards, "left_out": left_out, "notes": notes, "labelling": asdict(labelling)}
    (folder / "corpus.json").write_json(index | {"validation_was_cut": "validation" not in given})


def _write_shards(
    folder: Location, cut: Cut, labels: list[str], labelling: Labelling, piece: Location
) -> dict[str, dict[str, str | int]]:
    table = piece.read_table()
    origin = SPLITS.index(piece.name.partition("-")[0])
    splits = np.full(len(table), origin) if origin else cut.splits(table["hash"].to_numpy())
    classes = class_column(labelling.read(table["label"].to_pylist()), labels, labelling.several)
    table = table.drop_columns("hash").append_column("class", classes)
    entries: dict[str, dict[str, str | int]] = {}
    for number in np.unique(splits):
        name, rows = f"{SPLITS[number]}/{piece.name}", table.filter(splits == number)
        (folder / name).write_table(rows)
        entries[SPLITS[number]] = {"file": name, "rows": len(rows), "digest": file_digest(folder / name)}
    return entries
