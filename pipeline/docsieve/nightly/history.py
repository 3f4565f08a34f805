"""The ids of runs, and the summaries of earlier ones."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from docsieve.nightly.output import Output

RUN_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{6}")
_SUMMARIES_READ = 200


def new_run_id(output: Output) -> str:
    """Ids sort in the order of the runs, even if a clock is behind. That decides which of two files is the newer."""
    latest = max((found[0] for info in output.runs.listing() if (found := RUN_ID.match(info.base_name))), default="")
    run = _run_id(datetime.now(UTC))
    return run if run > latest else _run_id(datetime.fromisoformat(latest.partition("-")[0]) + timedelta(seconds=1))


def _run_id(time: datetime) -> str:
    """After the second come five hex digits of microseconds, and a random one."""
    return f"{time:%Y%m%dT%H%M%SZ}-{time.microsecond:05x}{os.urandom(1).hex()[0]}"


def earlier_summaries(output: Output) -> Iterator[dict[str, Any]]:
    """Those of recent runs that are whole, the latest first."""
    files = [info.path for info in output.runs.listing() if info.extension == "json"]
    for path in reversed(files[-_SUMMARIES_READ:]):
        summary = None
        with suppress(ValueError):
            summary = output.runs.at(path).read_json()
        if isinstance(summary, dict) and summary.keys() >= {"run", "exit_status", "failures", "judged"}:
            yield summary
