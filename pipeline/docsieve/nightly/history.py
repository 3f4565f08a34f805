"""The ids of runs, and the summaries of earlier ones."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from docsieve.nightly.output import Output

RUN_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{6}")
_SUMMARIES_READ = 200


def new_run_id() -> str:
    """Ids sort by time: after the second come five hex digits of microseconds, and a random one."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%SZ}-{now.microsecond:05x}{os.urandom(1).hex()[0]}"


def earlier_summaries(output: Output) -> Iterator[dict[str, Any]]:
    """Those of recent runs that are whole, the latest first."""
    files = [info.path for info in output.runs.listing() if info.extension == "json"]
    for path in reversed(files[-_SUMMARIES_READ:]):
        summary = None
        with suppress(ValueError):
            summary = output.runs.at(path).read_json()
        if isinstance(summary, dict) and summary.keys() >= {"run", "exit_status", "failures", "judged"}:
            yield summary
