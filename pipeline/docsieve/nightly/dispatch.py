"""Hands files to workers, and publishes each one as it finishes."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from docsieve.corpus.files import InputFile
from docsieve.corpus.reader import Part
from docsieve.engine.local import Engine, LocalEngine
from docsieve.nightly import tasks
from docsieve.nightly.job import Checkpointed, Failure, Job, Reuse
from docsieve.nightly.publisher import Publisher
from docsieve.nightly.results import Record
from docsieve.nightly.tasks import Piece
from docsieve.nightly.worker import Worker
from docsieve.progress import log, progress

_PUBLISHING_THREADS = 4


@dataclass
class Work:
    """What a run has done."""

    engine: str | None = None
    """None while it has classified nothing."""
    published: list[Record] = field(default_factory=list)
    """The files whose rows are new."""
    moved: int = 0
    failures: dict[str, Failure] = field(default_factory=dict)

    def fail(self, failure: Failure) -> None:
        if self.failures.setdefault(failure.source, failure) is failure:
            log.error("%s", failure.error)


def reuse_answers(job: Job, reuses: Sequence[Reuse], engine: Engine, publisher: Publisher, work: Work) -> None:
    """All are staged before any is published, since one may replace the answers that another needs."""
    entries = publisher.ledger.entries
    standings = [entries[reuse.earlier.source].standing for reuse in reuses]
    staged = tasks.read_each("Reusing answers", job.stage_reused, reuses, [reuse.file for reuse in reuses], engine)
    publisher.publish([outcome for outcome in staged if isinstance(outcome, Record)])
    for reuse, standing, outcome in zip(reuses, standings, staged, strict=True):
        if isinstance(outcome, Failure):
            work.fail(outcome)
        elif reuse.continues:
            entries[reuse.file.source].settle(standing)
            work.moved += reuse.file.source != reuse.earlier.source
        else:
            work.published.append(outcome)


def classify_files(job: Job, files: Sequence[InputFile], engine: Engine, publisher: Publisher, work: Work) -> None:
    """Other threads join and publish, so that no worker waits for that."""
    is_local = isinstance(engine, LocalEngine)
    work.engine = "local" if is_local else "ray"
    resumable = publisher.clear_checkpoints(except_for=set(map(job.checkpoint_key, files)))
    plan = tasks.plan_tasks(_split(job, files, engine, work), job.task_bytes, parallel=not is_local)
    unfinished = _UnfinishedFiles(plan)

    def publish(ready: Collection[Record | Checkpointed]) -> None:
        records = [own if isinstance(own, Record) else job.stage_checkpointed(own) for own in ready]
        publisher.publish(records)
        work.published.extend(records)
        publisher.delete_checkpoints(
            name for own in ready if isinstance(own, Checkpointed) for name in own.names.values()
        )

    publishing: deque[Future[None]] = deque()
    with progress("Classifying") as report, ThreadPoolExecutor(_PUBLISHING_THREADS) as threads:
        done, total = 0.0, sum(piece.size for task in plan for piece in task)
        report(done, total)
        for position, outcomes in engine.map_with(partial(Worker, job, resumable), plan):
            ready: list[Record | Checkpointed] = []
            for outcome in outcomes:
                if isinstance(outcome, Failure):
                    work.fail(outcome)  # That piece stays outstanding, so its file is never ready.
                elif whole := outcome if isinstance(outcome, Record) else unfinished.add(outcome):
                    ready.append(whole)
            if ready:
                publishing.append(threads.submit(publish, ready))
            while publishing and publishing[0].done():
                publishing.popleft().result()  # An error there ends the run.
            done += sum(piece.size for piece in plan[position])
            report(done, total)
        for future in publishing:
            future.result()


class _UnfinishedFiles:
    def __init__(self, plan: Sequence[Sequence[Piece]]) -> None:
        self._pieces_left = Counter(piece.part.file.source for task in plan for piece in task)
        self._files: dict[str, Checkpointed] = {}

    def add(self, piece: Checkpointed) -> Checkpointed | None:
        """Returns all of a file's checkpoints when this is its last piece."""
        source = piece.file.source
        file = self._files.setdefault(source, Checkpointed(piece.file, {}, []))
        file.names |= piece.names
        file.schemas = list(dict.fromkeys(file.schemas + piece.schemas))
        self._pieces_left[source] -= 1
        return None if self._pieces_left[source] else self._files.pop(source)


def _split(job: Job, files: Sequence[InputFile], engine: Engine, work: Work) -> list[list[Part]]:
    """Cutting a large text file means scanning it."""
    large = [file for file in files if file.size > job.task_bytes and not file.compression and file.format != "parquet"]
    cuts = dict(zip(large, tasks.read_each("Cutting large files", job.split, large, large, engine), strict=True))
    split = [cuts.get(file) or job.split(file) for file in files]
    for parts in split:
        if isinstance(parts, Failure):
            work.fail(parts)
    return [parts for parts in split if isinstance(parts, list)]
