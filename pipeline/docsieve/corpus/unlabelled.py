"""A uniform sample of the texts without labels, taken in one pass and in bounded memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.config.reading import ReadSettings
from docsieve.config.settings import Settings
from docsieve.corpus.cleaning import without_markup
from docsieve.corpus.files import InputFile
from docsieve.corpus.labelled_rows import NO_LABEL, check_readable, describe_left_out, group_parts, rejections
from docsieve.corpus.near_copies import Sketch, group_keys, passage_stride
from docsieve.corpus.pieces import TASK_BYTES, engine_for, even_pieces, file_identity, piece_bytes
from docsieve.corpus.reader import Part, read_part
from docsieve.corpus.shards import UNLABELLED, Corpus, Input, read_shards, write_shard
from docsieve.corpus.splits import SPLITS, hash_keys
from docsieve.engine.local import Engine
from docsieve.progress import log, progress
from docsieve.store.cache import Cache
from docsieve.store.location import Location

_MOST_CHARACTERS = 10_000  # Of a text, so that the sample's size has a bound too.
_SAMPLE = pa.schema({"order": pa.float64(), "hash": pa.float64(), "text": pa.large_string()})


@dataclass
class _Sample:
    """The distinct texts with the smallest hashes, which neither the rows' order nor their files can change.

    A text's `order` is its hash as it was written, so that only those which may be kept have their markup taken out.
    """

    most: int
    table: pa.Table = field(default_factory=_SAMPLE.empty_table)
    rows: Counter[str] = field(default_factory=Counter)
    """Those that were read, by source."""
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def limit(self) -> float:
        """A text whose order is not below this cannot enter."""
        return self.table["order"][-1].as_py() if len(self.table) == self.most else 1.0

    def add(self, more: pa.Table) -> None:
        table = pa.concat_tables([self.table, more])
        by_order = pc.sort_indices(table, [("order", "ascending"), ("text", "ascending")]).to_numpy()
        first = np.unique(table["hash"].to_numpy()[by_order], return_index=True)[1]
        self.table = table.take(by_order[np.sort(first)[: self.most]])


def with_unlabelled(
    engine: Engine,
    cache: Cache,
    corpus: Corpus,
    training: Sequence[InputFile],
    unlabelled: Sequence[InputFile],
    settings: Settings,
) -> Corpus:
    """The corpus with texts from `unlabelled` and from the `training` rows without a label. None is in a split."""
    files = [*unlabelled, *(training if corpus.left_out.get(NO_LABEL) else ())]
    if not files or not settings.split.unlabelled:
        return corpus
    identities = [*map(file_identity, files)]
    key = [identities, len(unlabelled), corpus.text_key(*SPLITS), settings.data, settings.split.unlabelled]
    build = partial(_build, engine_for(engine, files), corpus, files, len(unlabelled), settings)
    folder = cache.stage(UNLABELLED, 3, key, build)

    index = (folder / "unlabelled.json").read_json()
    inputs = [
        Input(UNLABELLED, file.source, identity["digest"], rows)
        for file, identity, rows in zip(unlabelled, identities, index["rows"], strict=False)
    ]
    shards = {UNLABELLED: read_shards(folder, UNLABELLED, index["shards"])}
    corpus = replace(corpus, shards=corpus.shards | shards, inputs=(*corpus.inputs, *inputs))
    offered = sum(index["rows"]) + corpus.left_out.get(NO_LABEL, 0)
    log.info("%s distinct unlabelled texts, from %s rows", f"{corpus.rows(UNLABELLED):,}", f"{offered:,}")
    if index["left_out"]:
        log.warning("In the unlabelled files: %s", describe_left_out(Counter(index["left_out"])))
    return corpus


def _build(
    engine: Engine, corpus: Corpus, files: list[InputFile], given: int, settings: Settings, folder: Location
) -> None:
    """The first `given` files are the unlabelled ones."""
    reading, most = settings.data.model_copy(update={"id_column": None}), settings.split.unlabelled
    tasks = group_parts(files[:given], reading, TASK_BYTES)
    unlabelled_tasks = len(tasks)
    tasks += group_parts(files[given:], reading, TASK_BYTES)
    labelled = np.unique([key for split in SPLITS for key in corpus.column(split, "hash")])
    sample = _Sample(most)
    with progress("Sampling the unlabelled texts") as report:
        work = partial(_sample, reading, most, labelled, {file.source for file in files[given:]})
        for done, (position, found) in enumerate(engine.map(work, tasks), 1):
            sample.add(found.table)
            if position < unlabelled_tasks:
                sample.rows += found.rows
                sample.left_out += found.left_out
            report(done, len(tasks))
    check_readable(sample.rows.total(), sample.left_out, "the unlabelled data", may_be_empty=True)

    texts = _without_copies_of_test(sample.table, corpus).select(["text"])
    pieces = even_pieces(
        [texts] if len(texts) else [], piece_bytes(pc.sum(pc.binary_length(texts["text"])).as_py() or 0)
    )
    shards = [write_shard(folder, f"{number:05}.parquet", piece) for number, piece in enumerate(pieces)]
    rows = [sample.rows[file.source] for file in files[:given]]
    (folder / "unlabelled.json").write_json({"shards": shards, "rows": rows, "left_out": sample.left_out})


def _without_copies_of_test(sample: pa.Table, corpus: Corpus) -> pa.Table:
    """A reply that quotes a test text would teach the model that text."""
    if not (len(sample) and corpus.rows("test")):
        return sample
    stride = passage_stride(sample["text"].nbytes + 3 * sum(shard.file.info().size for shard in corpus.shards["test"]))
    own = (sample["text"][start : start + 2000].combine_chunks() for start in range(0, len(sample), 2000))
    sketches, lengths = [], []
    for texts in chain(own, (shard.texts() for shard in corpus.shards["test"])):
        sketches.append(Sketch.of(texts, stride))
        lengths.append(pc.binary_length(texts).to_numpy())
    keys = np.concatenate([sample["hash"].to_numpy(), corpus.column("test", "hash")])
    groups = group_keys(keys, np.concatenate(lengths), sketches, stride)
    return sample.filter(~np.isin(groups[: len(sample)], groups[len(sample) :]))


def _sample(settings: ReadSettings, most: int, labelled: np.ndarray, training: set[str], parts: list[Part]) -> _Sample:
    """`labelled` holds the hashes of the texts to leave out, in order. `training` files are labelled."""
    sample = _Sample(most)
    for part in parts:
        for batch in read_part(part, settings, labelled=part.file.source in training):
            sample.rows[part.file.source] += len(batch.documents)
            sample.left_out.update(rejections(batch))
            order = hash_keys(batch.documents["text"].to_pylist())
            if (early := order < sample.limit).any():
                texts = without_markup(batch.documents["text"].filter(early).combine_chunks())
                hashes = hash_keys(texts.to_pylist())
                new = np.searchsorted(labelled, hashes) == np.searchsorted(labelled, hashes, "right")
                columns = [order[early], hashes, pc.utf8_slice_codeunits(texts, 0, _MOST_CHARACTERS)]
                sample.add(pa.table(columns, schema=_SAMPLE).filter(new))
    return sample
