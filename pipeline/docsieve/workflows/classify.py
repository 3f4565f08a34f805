"""One night: find what is new, classify it, publish each file as it finishes, and judge the result."""

import errno
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import chain, islice
from typing import Any

from docsieve.classifier.manifest import Manifest, read_manifest
from docsieve.classifier.policy import Policy
from docsieve.classifier.versions import live_metrics
from docsieve.config.classify import ClassifyOptions
from docsieve.config.loading import validated
from docsieve.config.reading import ReadSettings
from docsieve.config.run import RunOptions
from docsieve.corpus.files import InputFile
from docsieve.engine.choice import for_size, open_engine
from docsieve.engine.local import LocalEngine
from docsieve.errors import DocsieveError, TemporaryError
from docsieve.nightly import tasks
from docsieve.nightly.changes import compare_contents, compare_listing
from docsieve.nightly.dispatch import Work, classify_files, reuse_answers
from docsieve.nightly.drift import PROFILE_FILE, Profile
from docsieve.nightly.history import earlier_summaries, new_run_id
from docsieve.nightly.inputs import Inputs
from docsieve.nightly.job import Job
from docsieve.nightly.ledger import Ledger
from docsieve.nightly.output import Output
from docsieve.nightly.publisher import Publisher
from docsieve.nightly.retiring import find_retirable
from docsieve.nightly.setup import Setup
from docsieve.nightly.summary import Summary, summarise
from docsieve.nightly.verdict import judge
from docsieve.progress import log
from docsieve.report.run_page import Speedup, render_run_page
from docsieve.store.location import Location
from docsieve.store.locks import hold

_NIGHTS_IN_THE_TREND = 29


def classify(
    model: Location, names: Sequence[str], out: Location, options: ClassifyOptions, run: RunOptions
) -> Summary:
    started, output = time.monotonic(), Output(out)
    with _explaining_os_errors(out):
        manifest, metrics = read_manifest(model), live_metrics(model)
        policy = Policy.of(manifest, manifest.folder(model), options.answering)
        setup, validation = _setup(manifest, policy, options), _validation_profile(model, manifest, policy)
        inputs = Inputs(names, options, out, model)
        output.refuse_if_foreign()
        output.repair_private()
        with hold(output.private) as lock:
            publisher = Publisher(output, lock, new_run_id(output))
            ledger = publisher.ledger
            if ledger.adopt(setup, options.on_change):
                publisher.save_ledger()
            publisher.begin(setup.columns)
            job = Job(model, output, setup, publisher.run, publisher.schema, tasks.task_bytes(setup), ledger.reclassify)

            work = _bring_up_to_date(job, inputs, publisher, run)
            publisher.retire(find_retirable(job, ledger, inputs, prune=options.prune))
            publisher.clear_checkpoints(except_for={job.checkpoint_key(inputs.files[own]) for own in work.failures})
            publisher.delete_leftovers()

            entries = [entry for source, entry in ledger.entries.items() if source in inputs.files]
            verdict = judge(entries, list(work.failures.values()), validation, setup.key, options)
            summary = summarise(job, work, publisher.retired, verdict, len(inputs.files), time.monotonic() - started)
            _write_reports(summary, metrics, Speedup.of(policy, manifest.budget), output, publisher)
            publisher.save_ledger()  # Last: until now, a crash leaves these rows for the next run to judge.
    return summary


@dataclass(frozen=True)
class Preview:
    pending: list[InputFile]
    skipped: int
    pruned: list[str]
    """The sources that `prune` would retire."""


def preview(model: Location, names: Sequence[str], out: Location, options: ClassifyOptions) -> Preview:
    """What a run would do. Takes no lock and writes nothing."""
    output = Output(out)
    with _explaining_os_errors(out):
        manifest = read_manifest(model)
        setup = _setup(manifest, Policy.of(manifest, manifest.folder(model), options.answering), options)
        inputs = Inputs(names, options, out, model)
        output.refuse_if_foreign()
        ledger = Ledger.read(output)
        ledger.adopt(setup, options.on_change)
        job = Job(model, output, setup, new_run_id(output), setup.columns, tasks.task_bytes(setup))
        changes = compare_listing(ledger, inputs)
        compare_contents(job, ledger, inputs, changes, LocalEngine(), repair=False)
        pruned = find_retirable(job, ledger, inputs, prune=True) if options.prune else []
    pending = [*changes.new, *(reuse.file for reuse in changes.reused if not reuse.continues)]
    pending += [inputs.files[failure.source] for failure in changes.failures]
    return Preview(sorted(pending, key=lambda file: file.source), len(inputs.files) - len(pending), sorted(pruned))


def _setup(manifest: Manifest, policy: Policy, options: ClassifyOptions) -> Setup:
    columns = manifest.reading.model_dump(include={"text_columns", "id_column"})
    return Setup(
        model=manifest.model_id,
        reading=validated(ReadSettings, columns | options.reading),
        keep=() if options.keep_all else tuple(dict.fromkeys(options.keep)),
        keep_all=options.keep_all,
        several=manifest.decision.several,
        budget=policy.budget,
        explain=policy.explain,
        **options.answering.model_dump(include={"precision", "top", "other"}),
    )


def _validation_profile(model: Location, manifest: Manifest, policy: Policy) -> Profile:
    folder = manifest.folder(model)
    manifest.verify(folder, [PROFILE_FILE])
    profile = Profile.from_json((folder / PROFILE_FILE).read_json())
    return profile.with_certainty(policy.validation_certainty()).with_foreign_share(policy.validation_foreign_share())


def _bring_up_to_date(job: Job, inputs: Inputs, publisher: Publisher, run: RunOptions) -> Work:
    """Publish results for every input file that lacks them."""
    work, changes = Work(), compare_listing(publisher.ledger, inputs)
    if unsettled := changes.doubtful + changes.new:
        folders = (file.location.parent for file in unsettled if file.location.is_addressable)
        shared = [job.output.private, job.model, *islice(folders, 1)]
        with open_engine(_engine_for(job, unsettled, run), shared=shared) as engine:
            compare_contents(job, publisher.ledger, inputs, changes, engine)
            log.info("Files to classify: %s of %s", f"{len(changes.new):,}", f"{len(inputs.files):,}")
            if changes.reused:
                reuse_answers(job, changes.reused, engine, publisher, work)
            if changes.new:
                is_little = _engine_for(job, changes.new, run).engine == "local"
                classify_files(job, changes.new, LocalEngine() if is_little else engine, publisher, work)
    for failure in changes.failures:
        work.fail(failure)
    return work


def _engine_for(job: Job, files: Sequence[InputFile], run: RunOptions) -> RunOptions:
    """Without an encoder, it takes far more text to repay starting Ray."""
    return for_size(run, sum(map(tasks.text_bytes, files)) / (tasks.ENCODER_COST if job.setup.is_fastest else 1))


def _write_reports(
    summary: Summary, metrics: Mapping[str, Any] | None, speedup: Speedup | None, output: Output, publisher: Publisher
) -> None:
    """A rerun that has no news leaves the night's page as it is."""
    summaries = earlier_summaries(output)
    previous = list(islice(summaries, 1))
    is_news = not previous or summary.is_news_after(previous[0]) or not (output.folder / "report.html").exists()
    nights = (earlier for earlier in chain(previous, summaries) if earlier["judged"]["rows"])
    trend = list(islice(nights, _NIGHTS_IN_THE_TREND if is_news else 0))[::-1]
    text, page = json.dumps(asdict(summary), indent=2) + "\n", render_run_page(summary, trend, metrics, speedup)
    publisher.write(f"runs/{summary.run}.html", page)
    if is_news:
        publisher.write("report.html", page)
    publisher.write(f"runs/{summary.run}.json", text)
    publisher.write("summary.json", text)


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
