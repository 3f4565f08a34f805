"""Whether the night went well, judged so that running the command again cannot hide that it did not."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from docsieve.config.classify import ClassifyOptions
from docsieve.errors import TemporaryError
from docsieve.nightly.drift import Drift, Profile, measure_drift
from docsieve.nightly.job import Failure
from docsieve.nightly.ledger import Entry
from docsieve.nightly.results import Tally


class Status(IntEnum):
    OK = 0
    FILE_FAILED = 3
    TOO_MANY_REJECTED = 4
    DRIFT = 5
    RETRY = TemporaryError.exit_status


@dataclass(frozen=True)
class Verdict:
    status: Status
    problems: list[str]
    tally: Tally
    """Of the rows that were judged, which may include earlier runs'."""
    rows: int
    drift: Drift


def judge(
    entries: Sequence[Entry], failures: Sequence[Failure], validation: Profile, setup: str, options: ClassifyOptions
) -> Verdict:
    """Judge the rows that no run has passed yet, and note the verdict in their entries.

    Those are this run's rows, a killed run's, and a failed night's. The last are let go once half as many rows have
    come after them: that is a new night, and not a retry that found a late file.
    """
    judged = [entry for entry in entries if entry.standing == "new"]
    earlier = [entry for entry in entries if entry.standing == "failed"]
    if 2 * _rows(judged) < _rows(earlier):
        judged, earlier = judged + earlier, []
    tally = Tally()
    for entry in judged:
        own = Tally.from_json(entry.record.tally)
        tally += own if entry.record.origin.setup == setup else Tally(reasons=own.reasons)  # Perhaps other labels.
    rows, rejected, drift = _rows(judged), tally.reasons.total(), measure_drift(validation, tally.profile)

    problems: dict[Status, str] = {}  # The first decides the exit status.
    if to_retry := sum(failure.retry for failure in failures):
        problems[Status.RETRY] = (
            f"Files that changed while being read, or whose store was busy: {to_retry:,}. Run again."
        )
    if unread := len(failures) - to_retry:
        problems[Status.FILE_FAILED] = f"Files that could not be read: {unread:,}. Repair or --exclude them."
    if rows and rejected / rows > options.max_rejected:
        problems[Status.TOO_MANY_REJECTED] = (
            f"{rejected:,} of {rows:,} new rows were rejected ({rejected / rows:.1%}), and the limit is "
            f"{options.max_rejected * 100:g}%. The commonest reason: {tally.reasons.most_common(1)[0][0]}. "
            "Repair the files, or accept them by running once with --max-rejected 1."
        )
    if drift.alert and options.fail_on_drift:
        problems[Status.DRIFT] = "The new texts have drifted. Accept them by running once without --fail-on-drift."

    if not to_retry:  # Otherwise the night is not over.
        for entry in earlier:
            entry.settle("passed")
        for entry in judged:
            entry.settle("failed" if problems.keys() & {Status.TOO_MANY_REJECTED, Status.DRIFT} else "passed")
    return Verdict(next(iter(problems), Status.OK), list(problems.values()), tally, rows, drift)


def _rows(entries: Sequence[Entry]) -> int:
    return sum(entry.record.rows for entry in entries)
