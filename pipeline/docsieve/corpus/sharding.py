"""The first stage: read a labelled corpus, give its rows their classes, split it and shard it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from docsieve.config.settings import Settings
from docsieve.corpus.corpus_labels import CorpusLabels
from docsieve.corpus.corrections import Corrections, correction_notes
from docsieve.corpus.files import InputFile
from docsieve.corpus.label_map import LabelMap, read_label_map
from docsieve.corpus.labelled_rows import NO_LABEL, describe_left_out
from docsieve.corpus.labels import Labelling
from docsieve.corpus.layout import training_files
from docsieve.corpus.listing import find_files
from docsieve.corpus.near_copies import Sketch, group_keys, passage_stride
from docsieve.corpus.pieces import ROWS, Piece, added_pieces, engine_for, file_identity, read_pieces
from docsieve.corpus.public import fetch
from docsieve.corpus.shards import (
    UNLABELLED,
    Corpus,
    Input,
    Note,
    ShardEntry,
    class_column,
    class_numbers,
    read_shards,
    write_shard,
)
from docsieve.corpus.splits import ALWAYS_TRAINING, SPLITS, Cut
from docsieve.corpus.training_data import TrainingData
from docsieve.corpus.unlabelled import with_unlabelled
from docsieve.engine.local import Engine, gather
from docsieve.progress import log, progress
from docsieve.store.cache import Cache
from docsieve.store.location import Location

_LEFT_OUT = -1


@dataclass(frozen=True)
class _Placed:
    """A piece's rows, ready to be written."""

    texts: Location
    splits: np.ndarray
    """Each row's position in `SPLITS`, or `_LEFT_OUT`."""
    columns: pa.Table


def demo_corpus(cache: Cache) -> Location:
    return cache.stage("demo", 1, scipy.__version__, lambda folder: fetch("demo", folder / "data")) / "data"


def read_corpus(engine: Engine, cache: Cache, data: TrainingData, settings: Settings) -> Corpus:
    """Everything is listed first, so that a wrong path costs no time."""
    files, unlabelled = labelled_files(cache, data), find_files(data.unlabelled)
    corpus = shard_corpus(engine, cache, files, settings)
    return with_unlabelled(engine, cache, corpus, files["train"], unlabelled, settings)


def labelled_files(cache: Cache, data: TrainingData) -> dict[str, list[InputFile]]:
    """Those of each split that the data gives, and then of `corrections` and `label_map`, if it has them."""
    sides = {"corrections": data.corrections, "label_map": data.label_map}
    splits = training_files(*data.labelled or [demo_corpus(cache)])
    return splits | {role: find_files([place]) for role, place in sides.items() if place}


def shard_corpus(
    engine: Engine, cache: Cache, files: Mapping[str, list[InputFile]], settings: Settings, *, warn: bool = True
) -> Corpus:
    """Of `labelled_files`. Without `warn`, the caller is to show the notes that warn."""
    listed = [(role, file, file_identity(file)) for role, found in files.items() for file in found]
    shares = settings.split.model_dump(exclude={"unlabelled"})
    key = [[(role, identity) for role, _, identity in listed], settings.data, shares]
    workers = engine_for(engine, [file for _, file, _ in listed])
    folder = cache.stage("corpus", 6, key, partial(_build, workers, files, settings))

    index = (folder / "corpus.json").read_json()
    corpus = Corpus(
        labels=tuple(index["labels"]),
        shards={split: read_shards(folder, split, index["shards"][split]) for split in SPLITS} | {UNLABELLED: ()},
        left_out=index["left_out"],
        notes=tuple(Note(**note) for note in index["notes"]),
        labelling=Labelling(**index["labelling"]),
        validation_was_cut=index["validation_was_cut"],
        label_map=index["label_map"],
        inputs=tuple(
            Input(role, file.source, identity["digest"], rows)
            for (role, file, identity), rows in zip(listed, index["input_rows"], strict=True)
        ),
    )
    sizes = ", ".join(f"{corpus.rows(split):,} {split}" for split in SPLITS)
    log.info("%s texts, in %d classes%s", sizes, len(corpus.labels), ", several for a text" * corpus.labelling.several)
    for note in corpus.notes:
        if not note.warns:
            log.info("%s", note.message)
        elif warn:
            log.warning("%s", note.message)
    return corpus


def _build(engine: Engine, files: Mapping[str, list[InputFile]], settings: Settings, folder: Location) -> None:
    label_map = read_label_map(files["label_map"], settings.data.encoding) if "label_map" in files else {}
    corrections = Corrections.read(files.get("corrections", ()), settings.data)
    given = {split: files[split] for split in SPLITS if split in files}
    pieces, left_out = read_pieces(engine, folder / "raw", given, settings.data, corrections)
    corrected = _rows(pieces).filter(pc.field("correction").is_valid())
    unmatched = corrections.unmatched(corrected)
    added = added_pieces(folder / "raw", [item for item in unmatched if item.text])

    labels = CorpusLabels.of([*pieces, *added], settings.data, label_map)
    training = [piece for piece in pieces if piece.split == "train"]
    held_out = [piece for piece in pieces if piece.split != "train" and piece.split in labels.splits]
    groups, splits = _cut(engine, training, added, labels, settings)
    groups = np.concatenate([groups, _rows(held_out)["key"]])
    splits = np.concatenate([splits, *(np.full(len(piece), SPLITS.index(piece.split)) for piece in held_out)])

    pieces = [*training, *added, *held_out]
    sources = [file.source for found in files.values() for file in found]
    placed = list(_place(pieces, labels, groups, splits, sources))
    with progress("Splitting the corpus") as report:
        written = gather(engine.map(partial(_write_shards, folder), placed), len(placed), report)
    (folder / "raw").remove()

    left_out += Counter({NO_LABEL: sum(int((own.splits == _LEFT_OUT).sum()) for own in placed)})
    shards = {split: [entries[split] for entries in written if split in entries] for split in SPLITS}
    notes = [*labels.notes, *_split_notes(given, labels.splits, shards, left_out)]
    if "corrections" in files:
        notes += correction_notes(corrected, unmatched, labels.labelling, LabelMap(label_map))
    used = Counter(_rows(pieces)["source"].to_pylist()) | Counter(item.source for item in corrections.items)
    used.update({file.source: len(label_map) for file in files.get("label_map", ())})
    index = {
        "labels": labels.names,
        "shards": shards,
        "left_out": left_out,
        "notes": list(map(asdict, notes)),
        "labelling": asdict(labels.labelling),
        "validation_was_cut": "validation" not in labels.splits,
        "label_map": label_map,
        "input_rows": [used[source] for source in sources],
    }
    (folder / "corpus.json").write_json(index)


def _rows(pieces: Sequence[Piece]) -> pa.Table:
    return pa.concat_tables([ROWS.empty_table(), *(piece.rows for piece in pieces)])


def _cut(
    engine: Engine, training: list[Piece], added: list[Piece], labels: CorpusLabels, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The group and the split of each of these rows. An added row is trained on, unless it copies a held-out one."""
    pieces, original = [*training, *added], sum(map(len, training))
    rows = _rows(pieces)
    groups = rows["key"].to_numpy()
    if not settings.data.group_column:
        lengths = rows["bytes"].to_numpy().astype(float)
        stride = passage_stride(int(lengths.sum()))
        lengths[original:] = np.inf  # So that no added row gives its key to a group of older ones.
        with progress("Looking for near copies") as report:
            sketching = engine.map(partial(_sketch, stride), [piece.file for piece in pieces])
            groups = group_keys(groups, lengths, gather(sketching, len(pieces), report), stride)

    lists = [own for piece in pieces for own in labels.of_rows(piece)]
    owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    classes = class_numbers([label for own in lists for label in own], labels.names)
    labelled = sum(int(labels.has_label(piece).sum()) for piece in training)
    keys = np.where(np.isin(groups, groups[:original]), groups, ALWAYS_TRAINING)
    return groups, Cut.plan(labelled, labels.splits, settings.split).splits(keys, owners, classes)


def _sketch(stride: int, texts: Location) -> Sketch:
    return Sketch.of(texts.read_table()["text"].combine_chunks(), stride)


def _place(
    pieces: Sequence[Piece], labels: CorpusLabels, groups: np.ndarray, splits: np.ndarray, sources: list[str]
) -> Iterator[_Placed]:
    """`groups` and `splits` have an entry for each row of the pieces."""
    inputs = pc.index_in(_rows(pieces)["source"], pa.array(sources))
    start = 0
    for piece in pieces:
        own, lists = slice(start, start + len(piece)), labels.of_rows(piece)
        columns = {
            "label": pa.array(lists, pa.list_(pa.string())),
            "class": class_column(lists, labels.names, labels.labelling.several),
            "group": groups[own],
            "input": inputs[own],
            **{name: piece.rows[name] for name in ("hash", "id", "row")},
        }
        yield _Placed(piece.file, np.where(labels.has_label(piece), splits[own], _LEFT_OUT), pa.table(columns))
        start = own.stop


def _write_shards(folder: Location, placed: _Placed) -> dict[str, ShardEntry]:
    table = placed.columns.add_column(0, "text", placed.texts.read_table()["text"])
    return {
        split: write_shard(folder, f"{split}/{placed.texts.name}", table.filter(placed.splits == number))
        for number, split in enumerate(SPLITS)
        if number in placed.splits
    }


def _split_notes(
    given: Mapping[str, list[InputFile]],
    labelled: list[str],
    shards: Mapping[str, list[ShardEntry]],
    left_out: Counter[str],
) -> Iterator[Note]:
    for split, files in given.items():
        if split not in labelled:
            yield Note("no_labels", len(files), f"{files[0].relative} has no labels, so it is no {split} split.")
    if left_out:
        yield Note("left_out", left_out.total(), describe_left_out(left_out))
    if not shards["validation"]:
        yield Note("no_validation", 0, "The data is too small to cut a validation split from it.", warns=False)
