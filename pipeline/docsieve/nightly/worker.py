"""Classifies tasks, in this process or on a cluster. It writes only where readers of the results do not look."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa

from docsieve.corpus.batches import BATCH_CHARACTERS, BATCH_ROWS, Batch
from docsieve.corpus.files import InputFile
from docsieve.corpus.reader import FileError, Part, read_part, split_file
from docsieve.nightly import tasks
from docsieve.nightly.drift import Profile
from docsieve.nightly.output import PREDICTIONS, Output, in_threads
from docsieve.nightly.results import Origin, Record, Results, Tally, read_results, write_results
from docsieve.nightly.setup import Setup
from docsieve.nightly.tasks import Piece
from docsieve.store.location import Location


@dataclass(frozen=True)
class Failure:
    source: str
    error: str
    retry: bool
    """The same command may well succeed later."""


@dataclass(frozen=True)
class Checkpoints:
    """A piece is done, and its results are stored under these ranges of row numbers."""

    origin: Origin
    rows: list[range]


@dataclass(frozen=True)
class Job:
    """What every task of a run has in common."""

    model: Location
    output: Output
    setup: Setup
    run: str

    def origin(self, file: InputFile) -> Origin:
        return Origin(file.source, file.size, file.mtime_ns, self.setup.key, self.run)

    def split(self, file: InputFile) -> list[Part] | Failure:
        try:
            return split_file(file, self.setup.reading, tasks.TASK_BYTES)
        except FileError as error:
            return _failure(file, error)

    def stage(self, origin: Origin, results: Iterable[Results]) -> Record:
        """Write one input file's results, ready to be published."""
        return write_results(self.output.staged(origin.source, self.run), origin, self.setup.columns, results)

    def join(self, done: Checkpoints) -> Record:
        """Stage a file from all of its checkpoints."""
        pairs = (
            self.output.checkpoint(done.origin.key, rows) for rows in sorted(done.rows, key=lambda rows: rows.start)
        )
        return self.stage(done.origin, map(read_results, pairs))


class Worker:
    def __init__(self, job: Job) -> None:
        from docsieve.classifier.classifier import Classifier  # A run with nothing to do never imports torch.

        self._job = job
        self._schema = job.setup.columns
        setup = job.setup
        self._classifier = Classifier.load(
            job.model, budget=setup.budget or 0, precision=setup.precision, explain=setup.explain, expect_id=setup.model
        )

    def __call__(self, task: Sequence[Piece]) -> list[Record | Checkpoints | Failure]:
        """One outcome for each piece. Files of a single batch are classified together, and staged at once."""
        outcomes: list[Record | Checkpoints | Failure] = []
        small: dict[InputFile, list[Batch]] = {}
        rows = size = 0
        for piece in task:
            file = piece.part.file
            try:
                batches = read_part(piece.part, self._job.setup.reading, keep=self._job.setup.keep)
                head = list(islice(batches, 2))
                if piece.is_whole_file and len(head) < 2:
                    _check_unchanged(file)
                    small[file] = head
                    rows += sum(len(batch.documents) + len(batch.rejected) for batch in head)
                    size += sum(batch.documents.nbytes for batch in head)
                else:
                    outcomes.append(self._checkpoint(piece, chain(head, batches)))
            except FileError as error:
                outcomes.append(_failure(file, error))
            if rows >= BATCH_ROWS or size >= BATCH_CHARACTERS or piece is task[-1]:
                outcomes += self._stage_together(small)
                small, rows, size = {}, 0, 0
        return outcomes

    def _stage_together(self, files: dict[InputFile, list[Batch]]) -> list[Record]:
        results = self._classify([batch for batches in files.values() for batch in batches])
        each = [(self._job.origin(file), list(islice(results, len(batches)))) for file, batches in files.items()]
        return in_threads(lambda one: self._job.stage(*one), each)

    def _checkpoint(self, piece: Piece, batches: Iterator[Batch]) -> Checkpoints:
        """Store each batch's results, unless an earlier run has."""
        file = piece.part.file
        done = Checkpoints(self._job.origin(file), [])
        for batch in islice(batches, piece.stripe, None, piece.stripes):
            ends = [table["row"][at].as_py() for table in (batch.documents, batch.rejected) if table for at in (0, -1)]
            done.rows.append(range(min(ends), max(ends) + 1))
            pair = self._job.output.checkpoint(done.origin.key, done.rows[-1])
            if not pair.predictions.exists():
                _check_unchanged(file)
                write_results(pair, done.origin, self._schema, self._classify([batch]))
        _check_unchanged(file)
        return done

    def _classify(self, batches: Sequence[Batch]) -> Iterator[Results]:
        texts = pa.chunked_array(
            [chunk for batch in batches for chunk in batch.documents["text"].chunks], pa.large_string()
        )
        classified = self._classifier.classify(texts)
        start = 0
        for batch in batches:
            count = len(batch.documents)
            own, start = classified.slice(start, count), start + count
            columns = {name: batch.documents[name] for name in ("id", "source", "row")}
            columns |= {name: own[name] for name in ("label", "confidence", "abstained", "words")}
            columns |= {"model": pa.repeat(self._job.setup.model, count), "run": pa.nulls(count, pa.string())}
            kept = [batch.documents[name] for name in self._job.setup.keep]
            table = pa.table([*(columns[name] for name in PREDICTIONS.names), *kept], schema=self._schema)
            tally = Tally(
                Profile.of(own), Counter(batch.rejected["reason"].to_pylist()), own["abstained"].to_pylist().count(True)
            )
            yield Results(table, batch.rejected, tally)


def _is_unchanged(file: InputFile) -> bool:
    info = file.location.info()
    tick = (
        1 if file.location.is_local else 10**9
    )  # Some stores list milliseconds, but give one object's time in seconds.
    return (info.size, (info.mtime_ns or 0) // tick) == (file.size, file.mtime_ns // tick)


def _check_unchanged(file: InputFile) -> None:
    if not _is_unchanged(file):
        raise FileError(_changed(file))


def _failure(file: InputFile, error: FileError) -> Failure:
    """A file that is being written may look damaged, so a change explains any error."""
    if _is_unchanged(file):
        return Failure(file.source, str(error), retry=False)
    return Failure(file.source, _changed(file), retry=True)


def _changed(file: InputFile) -> str:
    return f"{file.source} changed or vanished while it was being read. The next run will try it again."
