"""What `summary.json` holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from docsieve.nightly.dispatch import Work
from docsieve.nightly.drift import Drift
from docsieve.nightly.job import Failure, Job
from docsieve.nightly.results import FORMAT, Record, Tally
from docsieve.nightly.verdict import Verdict


@dataclass(frozen=True)
class Judged:
    """The rows behind the exit status and the drift alert: this run's, and any that a killed or failed run left."""

    rows: int
    labels: dict[str, int]
    confidence: dict[str, int]
    """How many predictions fall in each tenth, such as `0.9-1.0`."""
    reasons: dict[str, int]
    foreign_share: float | None = None
    """Of the predictions, those whose text looks like none of the classes. None when the model cannot tell."""


@dataclass(frozen=True)
class Summary:
    run: str
    model: str
    engine: str | None
    """None when there was nothing to classify."""
    exit_status: int
    problems: list[str]
    rows_in: int
    predicted: int
    abstained: int
    """Of those predicted."""
    rejected: int
    files_done: int
    files_skipped: int
    files_failed: int
    seconds: float
    documents_per_second: float
    failures: list[Failure]
    judged: Judged
    drift: Drift
    files_moved: int = 0
    files_retired: int = 0
    rows_retired: int = 0
    format: int = FORMAT

    def is_news_after(self, previous: Mapping[str, Any]) -> bool:
        """False for a rerun that did nothing, and in which the same files failed as in the `previous` summary."""
        did_something = self.files_done or self.files_moved or self.files_retired or self.judged.rows
        failed_before = [failure["source"] for failure in previous["failures"]]
        return bool(did_something) or failed_before != [failure.source for failure in self.failures]


def summarise(job: Job, work: Work, retired: Sequence[Record], verdict: Verdict, files: int, seconds: float) -> Summary:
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
        files_skipped=files - len(work.published) - work.moved - len(work.failures),
        files_failed=len(work.failures),
        files_moved=work.moved,
        files_retired=len(retired),
        rows_retired=sum(record.rows for record in retired),
        seconds=round(seconds, 2),
        documents_per_second=round(predicted / seconds, 1),
        failures=[work.failures[source] for source in sorted(work.failures)],
        judged=Judged(
            rows=verdict.rows,
            labels=dict(profile.labels.most_common()),
            confidence=profile.confidence_by_tenth(),
            reasons=dict(reasons.most_common()),
            foreign_share=profile.foreign_share,
        ),
        drift=verdict.drift,
    )
