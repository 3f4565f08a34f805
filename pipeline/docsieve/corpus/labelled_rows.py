"""The rows of labelled files that can be used, and a count of the others. Every command reads them through here."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from docsieve.config.reading import ReadSettings
from docsieve.corpus.files import InputFile
from docsieve.corpus.reader import Batch, Part, read_part, split_file
from docsieve.errors import DocsieveError

NO_LABEL = "no label"
_NOT_ACCEPTED = "the annotator rejected or ignored it"
_MOST_UNREADABLE = 0.5


def group_parts(files: Sequence[InputFile], settings: ReadSettings, task_bytes: int) -> list[list[Part]]:
    """The files' parts in order, with small files put together so that each group is worth a task."""
    groups: list[list[Part]] = []
    room = 0
    for file in files:
        for part in split_file(file, settings, task_bytes):
            if room < file.size or not groups:
                groups.append([])
                room = task_bytes
            groups[-1].append(part)
            room -= file.size
    return groups


def labelled_rows(
    parts: Iterable[Part],
    settings: ReadSettings,
    left_out: Counter[str],
    relabel: Callable[[pa.Table], pa.Table] = lambda rows: rows,
) -> Iterator[pa.Table]:
    """The rows that have a text and, after `relabel`, a label. The others are counted in `left_out`."""
    for part in parts:
        for batch in read_part(part, settings, labelled=True):
            left_out.update(rejections(batch))
            accepted = _accepted(batch.documents)
            rows = relabel(accepted).filter(pc.utf8_trim_whitespace(pc.field("label")) != "")
            left_out += Counter(
                {_NOT_ACCEPTED: len(batch.documents) - len(accepted), NO_LABEL: len(accepted) - len(rows)}
            )
            if len(rows):
                yield rows


def rejections(batch: Batch) -> list[str]:
    """Why each of its rejected rows is, without the details."""
    return [reason.partition(":")[0] for reason in batch.rejected["reason"].to_pylist()]


def check_readable(rows: int, left_out: Counter[str], what: str, may_be_empty: bool = False) -> None:
    """`rows` could be used. A few that cannot be read are ordinary; most of them are a mistake in the options."""
    if not (rows or left_out or may_be_empty):
        raise DocsieveError(f"There are no rows in {what}. Check that its files were written whole.")
    unreadable = left_out.total() - left_out[NO_LABEL] - left_out[_NOT_ACCEPTED]
    if unreadable > _MOST_UNREADABLE * (rows + left_out.total()) or (
        unreadable and not rows and not left_out[NO_LABEL]
    ):
        raise DocsieveError(
            f"Most rows of {what} cannot be read. {describe_left_out(left_out)} Check its files and columns."
        )
    if left_out[_NOT_ACCEPTED] and not rows:
        raise DocsieveError(f"No row of {what} has an accepted label. {describe_left_out(left_out)}")


def describe_left_out(left_out: Counter[str]) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.most_common(5))
    return f"Rows left out: {left_out.total():,}. Reasons: {reasons}."


def _accepted(rows: pa.Table) -> pa.Table:
    """Prodigy keeps the label that an annotator turned down, and says so in `answer`."""
    return rows.filter(~pc.field("answer").isin(["reject", "ignore"]))
