"""One night: find what is new, classify it, publish each file as it finishes, and judge the result."""

import errno
import json
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import partial

from docsieve.classifier.manifest import Manifest, read_manifest
from docsieve.classifier.policy import Policy
from docsieve.config.classify import ClassifyOptions
from docsieve.config.loading import validated
from docsieve.config.reading import ReadSettings
from docsieve.config.run import RunOptions
from docsieve.corpus.files import InputFile
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import Part
from docsieve.engine.choice import for_size, open_engine
from docsieve.engine.local import Engine, LocalEngine, gather
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.nightly import tasks
from docsieve.nightly.drift import PROFILE_FILE, Profile
from docsieve.nightly.ledger import Ledger
from docsieve.nightly.output import Output, in_threads
from docsieve.nightly.publisher import Publisher
from docsieve.nightly.results import Record, Tally
from docsieve.nightly.setup import Setup
from docsieve.nightly.summary import Judged, Summary
from docsieve.nightly.verdict import Verdict, judge
from docsieve.nightly.worker import Checkpoints, Failure, Job, Worker
from docsieve.progress import log, progress
from docsieve.report.run_page import render_run_page
from docsieve.store.location import Location
from docsieve.store.locks import hold

_SCANNED_HERE_BYTES = 256 << 20


@dataclass
class _Work:
    engine: str | None = None
    published: list[Record] = field(default_factory=list)
    failures: dict[str, Failure] = field(default_factory=dict)


def classify(
    model: Location, inputs: Sequence[str], out: Location, options: ClassifyOptions, run: RunOptions
) -> Summary:
    started = time.monotonic()
    with _explaining_os_errors(out):
        manifest = read_manifest(model)
        manifest.verify(manifest.folder(model), [PROFILE_FILE])
        validation = Profile.from_json((manifest.folder(model) / PROFILE_FILE).read_json())
        policy = Policy.of(manifest, manifest.folder(model), options.answering)
        validation = validation.with_certainty(policy.validation_certainty())
        job, files = _prepare(model, manifest, policy, inputs, out, options)
        with hold(job.output.private) as lock:
            publisher = Publisher(job.output, lock)
            ledger = publisher.ledger
            ledger.adopt(job.setup, options.on_change)
            pending = ledger.pending(files)
            log.info("Files to classify: %s. Done before: %s", f"{len(pending):,}", f"{len(files) - len(pending):,}")
            publisher.begin(job.setup.columns, job.run)
            work = _classify_files(job, pending, publisher, run) if pending else _Work()
            publisher.delete_checkpoints(
                except_for={job.origin(file).key for file in pending if file.source in work.failures}
            )

            entries = [ledger.entries[file.source] for file in files if file.source in ledger.entries]
            verdict = judge(entries, list(work.failures.values()), validation, job.setup.key, options)
            summary = _summarise(job, work, verdict, len(files) - len(pending), time.monotonic() - started)
            text, page = json.dumps(asdict(summary), indent=2) + "\n", render_run_page(summary)
            publisher.write(f"runs/{job.run}.json", text)
            publisher.write(f"runs/{job.run}.html", page)
            publisher.write("report.html", page)
            publisher.write("summary.json", text)
            publisher.save_ledger()  # Last: until now, a crash leaves these rows for the next run to judge.
    return summary


def preview(
    model: Location, inputs: Sequence[str], out: Location, options: ClassifyOptions
) -> tuple[list[InputFile], int]:
    """The files that a run would classify, and how many it would skip. Takes no lock and writes nothing."""
    with _explaining_os_errors(out):
        manifest = read_manifest(model)
        policy = Policy.of(manifest, manifest.folder(model), options.answering)
        job, files = _prepare(model, manifest, policy, inputs, out, options)
        ledger = Ledger.read(job.output)
        ledger.adopt(job.setup, options.on_change)
        pending = ledger.pending(files)
    return pending, len(files) - len(pending)


def _prepare(
    model: Location, manifest: Manifest, policy: Policy, inputs: Sequence[str], out: Location, options: ClassifyOptions
) -> tuple[Job, list[InputFile]]:
    columns = manifest.reading.model_dump(include={"text_columns", "id_column"})
    setup = Setup(
        model=manifest.model_id,
        reading=validated(ReadSettings, columns | options.reading),
        keep=options.keep,
        several=manifest.decision.several,
        budget=policy.budget,
        precision=options.answering.precision,
        explain=policy.explain,
    )
    run = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}"
    job = Job(model, Output(out), setup, run)

    for name in filter(None, inputs):
        if f"{Location.of(name)}/".startswith(f"{out}/"):
            raise DocsieveError(f"The input {name} is inside --out, which holds only results. Choose another --out.")
    job.output.refuse_if_foreign()
    found = find_files(inputs, exclude=options.exclude, allow_empty=options.allow_empty)
    ours = (f"{out}/", f"{model}/")
    files = [file for file in found if not file.source.startswith(ours)]
    if not files and not options.allow_empty:
        raise DocsieveError(
            "No input files, apart from the results and the model. If that is normal, pass --allow-empty."
        )
    return job, files


def _classify_files(job: Job, files: Sequence[InputFile], publisher: Publisher, run: RunOptions) -> _Work:
    run = for_size(run, sum(map(tasks.text_bytes, files)))
    work = _Work(run.engine)
    publisher.delete_checkpoints(except_for={job.origin(file).key for file in files})

    def fail(failure: Failure) -> None:
        if work.failures.setdefault(failure.source, failure) is failure:
            log.error("%s", failure.error)

    def finish(done: Record | Checkpoints) -> Record:
        record = done if isinstance(done, Record) else job.join(done)
        publisher.publish(record)
        return record

    with open_engine(run, shared=[job.output.private, job.model, files[0].location.parent]) as engine:
        split = _split(job, files, engine)
        for parts in split:
            if isinstance(parts, Failure):
                fail(parts)
        plan = tasks.plan_tasks((parts for parts in split if isinstance(parts, list)), parallel=run.engine == "ray")
        pieces_left = Counter(piece.part.file.source for task in plan for piece in task)
        stored: dict[str, Checkpoints] = {}
        with progress("Classifying") as report:
            done, total = 0.0, sum(piece.size for task in plan for piece in task)
            report(done, total)
            for position, outcomes in engine.map_with(partial(Worker, job), plan):
                ready: list[Record | Checkpoints] = []
                for outcome in outcomes:
                    if isinstance(outcome, Failure):
                        fail(outcome)  # That piece stays outstanding, so its file is never ready.
                    elif isinstance(outcome, Record):
                        ready.append(outcome)
                    else:
                        source = outcome.origin.source
                        stored.setdefault(source, Checkpoints(outcome.origin, [])).rows.extend(outcome.rows)
                        pieces_left[source] -= 1
                        if not pieces_left[source]:
                            ready.append(stored.pop(source))
                work.published += in_threads(finish, ready)
                done += sum(piece.size for piece in plan[position])
                report(done, total)
    return work


def _split(job: Job, files: Sequence[InputFile], engine: Engine) -> list[list[Part] | Failure]:
    """Cutting a large text file means scanning it, which workers do when there are many."""
    scanned = [
        file for file in files if file.size > tasks.TASK_BYTES and not file.compression and file.format != "parquet"
    ]
    if len(scanned) == 1 or sum(file.size for file in scanned) < _SCANNED_HERE_BYTES:
        engine = LocalEngine()  # Starting workers would take longer than they save.
    cuts = {}
    if scanned:
        with progress("Cutting large files") as report:
            cuts = dict(zip(scanned, gather(engine.map(job.split, scanned), len(scanned), report), strict=True))
    return [cuts.get(file) or job.split(file) for file in files]


def _summarise(job: Job, work: _Work, verdict: Verdict, skipped: int, seconds: float) -> Summary:
    predicted = sum(record.predicted for record in work.published)
    rejected = sum(record.rejected for record in work.published)
    profile, reasons = verdict.tally.profile, verdict.tally.reasons
    return Summary(
        run=job.run,
        model=job.setup.model,
        engine=work.engine,
        exit_status=int(verdict.status),
        problems=verdict.problems,
        rows_in=predicted + rejected,
        predicted=predicted,
        abstained=sum(Tally.from_json(record.tally).abstained for record in work.published if job.setup.precision),
        rejected=rejected,
        files_done=len(work.published),
        files_skipped=skipped,
        files_failed=len(work.failures),
        seconds=round(seconds, 2),
        documents_per_second=round(predicted / seconds, 1),
        failures=[work.failures[source] for source in sorted(work.failures)],
        judged=Judged(
            verdict.rows, dict(profile.labels.most_common()), profile.confidence_by_tenth(), dict(reasons.most_common())
        ),
        drift=verdict.drift,
    )


@contextmanager
def _explaining_os_errors(out: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        refused = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST)
        if refused or "ACCESS_DENIED" in str(error) or "NO_SUCH_BUCKET" in str(error):
            raise DocsieveError(f"Cannot use {out}: {error}. Check the path and its permissions.") from error
        fix = "Free some space and run again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Run again"
        raise TemporaryError(f"Storage failed: {error}. Finished work in {out} is kept. {fix}.") from error
