"""Classifies tasks, in this process or on a cluster. It writes only where readers of the results do not look."""

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import pyarrow as pa

from docsieve.corpus.batches import BATCH_CHARACTERS, BATCH_ROWS
from docsieve.corpus.files import InputFile
from docsieve.nightly.checkpoints import read_checkpoint, write_checkpoint
from docsieve.nightly.columns import ANSWERS
from docsieve.nightly.drift import Profile, count_true
from docsieve.nightly.job import READ_ERRORS, Checkpointed, Failure, InputBatch, Job, check_unchanged
from docsieve.nightly.output import in_threads
from docsieve.nightly.results import BatchResults, Record, Tally
from docsieve.nightly.tasks import Piece

_BATCHES_UNDER_WAY = 3


class Worker:
    def __init__(self, job: Job, resumable: Collection[str]) -> None:
        """`resumable` holds the keys of the checkpoints that earlier runs left."""
        from docsieve.classifier.classifier import Classifier  # A run with nothing to do loads no runtime.

        self._job, self._resumable = job, resumable
        self._one_at_a_time = threading.Lock()  # The classifier uses every core that this worker has.
        setup = job.setup
        asked = setup.model_dump(include={"precision", "explain", "top", "other"})
        self._classifier = Classifier.load(job.model, budget=setup.budget or 0, expect_id=setup.model, **asked)

    def __call__(self, task: Sequence[Piece]) -> list[Record | Checkpointed | Failure]:
        """One outcome for each piece. Files of a single batch are classified together, and staged at once."""
        outcomes: list[Record | Checkpointed | Failure] = []
        small: dict[InputFile, list[InputBatch]] = {}
        rows = size = 0
        for piece in task:
            try:
                batches = self._job.read(piece.part, piece.stripe, piece.stripes)
                head = list(islice(batches, 2))
                if piece.is_whole_file and len(head) < 2:
                    small[piece.part.file] = head
                    rows += sum(len(batch.fields) + len(batch.rejected) for batch in head)
                    size += sum(batch.texts.nbytes + batch.fields.nbytes for batch in head)
                else:
                    outcomes.append(self._checkpoint(piece, chain(head, batches)))
            except READ_ERRORS as error:
                outcomes.append(Failure.of(piece.part.file, error))
            if small and (rows >= BATCH_ROWS or size >= BATCH_CHARACTERS or piece is task[-1]):
                outcomes += self._stage_together(small)
                small, rows, size = {}, 0, 0
        return outcomes

    def _stage_together(self, files: dict[InputFile, list[InputBatch]]) -> list[Record]:
        results = self._classify([batch for batches in files.values() for batch in batches])
        own = {file: list(islice(results, len(batches))) for file, batches in files.items()}

        def stage(file: InputFile) -> Record:
            return self._job.stage(file, [batch.fields.schema for batch in files[file]], lambda: own[file])

        return in_threads(stage, list(files))

    def _checkpoint(self, piece: Piece, batches: Iterable[InputBatch]) -> Checkpointed:
        """While one batch is classified, the next is read and the last is stored."""
        key = self._job.checkpoint_key(piece.part.file)

        def store(batch: InputBatch) -> tuple[str, pa.Schema]:
            checkpoint = self._job.output.checkpoints / f"{key}-{batch.content.digest}"
            if key not in self._resumable or read_checkpoint(checkpoint) is None:
                write_checkpoint(checkpoint, *self._classify([batch]))
            return checkpoint.name, batch.fields.schema

        done = Checkpointed(piece.part.file, {}, [])
        with ThreadPoolExecutor(_BATCHES_UNDER_WAY) as threads:
            for number, (name, schema) in enumerate(threads.map(store, batches, buffersize=_BATCHES_UNDER_WAY)):
                done.names[piece.part.index, piece.stripe + number * piece.stripes] = name
                if schema not in done.schemas:
                    done.schemas.append(schema)
        check_unchanged(piece.part.file)
        return done

    def _classify(self, batches: Sequence[InputBatch]) -> Iterator[BatchResults]:
        texts = pa.chunked_array([chunk for batch in batches for chunk in batch.texts.chunks], pa.large_string())
        with self._one_at_a_time:
            classified = self._classifier.classify(texts)
        answers = [name for name in ANSWERS if name in classified.column_names]
        start = 0
        for batch in batches:
            own = classified.slice(start, len(batch.texts))
            start += len(own)
            yield batch.with_answers(
                own.select(answers), Tally(Profile.of(own), abstained=count_true(own["abstained"]))
            )
