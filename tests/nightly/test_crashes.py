import errno
import itertools
import shutil

import pytest

from docsieve.classifier.classifier import Classifier
from docsieve.errors import TemporaryError
from docsieve.nightly import tasks
from docsieve.nightly.job import Job
from docsieve.nightly.output import Output
from docsieve.nightly.publisher import Publisher
from docsieve.store.location import Location
from docsieve.store.locks import FileLock, hold
from nightly.kills import Trials
from nightly.nights import difference, documents, ids, night, read, save


class Crash(BaseException):
    pass


def before_call(monkeypatch, owner, name, number, action):
    """Run `action` just before the method's call of this number, counting from 0."""
    calls, method = itertools.count(), getattr(owner, name)

    def wrapper(*arguments, **named):
        if next(calls) == number:
            action()
        return method(*arguments, **named)

    monkeypatch.setattr(owner, name, wrapper)


def crash():
    raise Crash


@pytest.mark.slow
def test_kill_9_and_a_rerun_give_the_rows_of_an_undisturbed_run(model, root):
    trials = Trials(model, root)
    for seed in range(2 if root.is_local else 1):
        trials.kill_and_rerun(seed)


@pytest.mark.slow
def test_a_crash_before_any_visible_step_leaves_each_file_all_old_or_all_new(model, tmp_path, monkeypatch, classified):
    """Each step follows a lock check. The inputs then vanish, so that the next run cannot just redo them."""
    save(tmp_path / "in/a.csv", documents(4, 1, blank_every=2))
    save(tmp_path / "in/b.csv", documents(4, 2, blank_every=2))
    night(model, tmp_path, out="before")
    save(tmp_path / "in/a.csv", documents(6, 3, blank_every=3))
    save(tmp_path / "in/b.csv", documents(6, 4))
    monkeypatch.setattr("docsieve.nightly.output.THREADS", 1)
    (tmp_path / "gone").mkdir()
    seen = set()
    for step in itertools.count():
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        shutil.copytree(tmp_path / "before", tmp_path / "out")
        with monkeypatch.context() as patch:
            left = iter(range(step))
            patch.setattr(FileLock, "check", lambda self, left=left: next(left, None) is not None or crash())
            try:
                night(model, tmp_path)
                break
            except Crash:
                pass
        night(model, tmp_path, inputs=["gone"], allow_empty=True)
        seen.add(" ".join(sorted(ids(tmp_path) + ids(tmp_path, "rejected"))))
    versions = [documents(4, 1) + documents(4, 2), documents(4, 2) + documents(6, 3), documents(6, 3) + documents(6, 4)]
    assert seen == {" ".join(row["id"] for row in rows) for rows in versions}


@pytest.mark.parametrize("name", ["large.jsonl.gz", "large.parquet", "large.csv"])
def test_a_run_resumes_within_one_large_file(model, tmp_path, monkeypatch, name):
    monkeypatch.setattr(tasks, "TASK_BYTES", 4000)
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 50)
    save(tmp_path / "in" / name, documents(300, blank_every=25))
    night(model, tmp_path, out="undisturbed")
    counts, classify = [], Classifier.classify
    monkeypatch.setattr(Classifier, "classify", lambda self, texts: counts.append(len(texts)) or classify(self, texts))
    before_call(monkeypatch, Classifier, "classify", 3, crash)
    with pytest.raises(Crash):
        night(model, tmp_path)
    assert ids(tmp_path) == []
    assert night(model, tmp_path).predicted == sum(counts) == 288
    difference(tmp_path, "out", "undisturbed")
    assert not list((tmp_path / "out/_docsieve/checkpoints").iterdir())


def test_a_damaged_checkpoint_is_made_again(model, tmp_path, monkeypatch):
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 10)
    save(tmp_path / "in/a.jsonl", documents(30))
    night(model, tmp_path, out="undisturbed")
    before_call(monkeypatch, Job, "stage", 0, crash)
    with pytest.raises(Crash):
        night(model, tmp_path)
    emptied, cut, changed = (tmp_path / "out/_docsieve/checkpoints").iterdir()
    emptied.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-8])
    changed.write_bytes(changed.read_bytes().replace(b"billing", b"killing"))
    night(model, tmp_path)
    difference(tmp_path, "out", "undisturbed")


def test_a_busy_store_asks_for_a_retry_and_the_other_files_are_done(model, tmp_path, monkeypatch):
    def busy():
        raise OSError("AWS Error SLOW_DOWN during GetObject operation: Please reduce your request rate.")

    save(tmp_path / "in/a.parquet", documents(2, 1))
    save(tmp_path / "in/b.parquet", documents(2, 2))
    opening = Location.open
    with monkeypatch.context() as patch:
        patch.setattr(Location, "open", lambda self: busy() if self.name == "a.parquet" else opening(self))
        summary = night(model, tmp_path)
    assert (summary.exit_status, summary.failures[0].retry, ids(tmp_path)) == (75, True, ["2-1", "2-2"])
    assert night(model, tmp_path).exit_status == 0


def test_checkpoints_of_an_older_version_of_a_file_are_not_used(model, tmp_path, monkeypatch):
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 10)
    save(tmp_path / "in/a.jsonl", documents(30, 1))
    before_call(monkeypatch, Classifier, "classify", 2, crash)
    with pytest.raises(Crash):
        night(model, tmp_path)
    save(tmp_path / "in/a.jsonl", documents(30, 2))
    night(model, tmp_path)
    assert ids(tmp_path) == [row["id"] for row in documents(30, 2)]


@pytest.mark.slow
def test_a_file_that_changes_while_it_is_read_is_not_recorded_as_done(model, root, monkeypatch):
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 10)
    save(root / "in/a.jsonl", documents(30))
    before_call(monkeypatch, Classifier, "classify", 1, lambda: save(root / "in/a.jsonl", documents(35)))
    summary = night(model, root)
    assert (summary.exit_status, summary.files_failed, ids(root)) == (75, 1, [])
    assert night(model, root).predicted == 35


def test_a_second_run_is_refused(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(3))
    with hold(Output(Location.of(tmp_path / "out")).private), pytest.raises(TemporaryError, match="Another docsieve"):
        night(model, tmp_path)


def test_a_run_that_lost_its_lock_publishes_nothing(model, tmp_path, monkeypatch):
    save(tmp_path / "in/a.csv", documents(3))
    before_call(monkeypatch, Publisher, "publish", 0, (tmp_path / "out/_docsieve/.lock").unlink)
    with pytest.raises(TemporaryError, match="lost its lock"):
        night(model, tmp_path)
    assert ids(tmp_path) == []


def test_a_run_that_stalls_after_its_lock_check_cannot_overwrite_its_successor(model, tmp_path, monkeypatch):
    save(tmp_path / "in/a.csv", documents(3, 1))

    def another_run_takes_over():
        (tmp_path / "out/_docsieve/.lock").unlink()
        save(tmp_path / "in/a.csv", documents(4, 2))
        night(model, tmp_path)

    monkeypatch.setattr(FileLock, "check", lambda self: None)
    before_call(monkeypatch, Publisher, "publish", 0, another_run_takes_over)
    with pytest.raises(TemporaryError):
        night(model, tmp_path)
    assert ids(tmp_path) == [row["id"] for row in documents(4, 2)]


def test_a_full_disk_keeps_finished_work_and_asks_for_a_retry(model, tmp_path, monkeypatch):
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tasks, "TASK_BYTES", 300)
    for seed in range(3):
        save(tmp_path / f"in/{seed}.csv", documents(4, seed))
    before_call(monkeypatch, Job, "stage", 2, fill)
    with pytest.raises(TemporaryError, match="Free some space"):
        night(model, tmp_path)
    assert len(read(tmp_path)) == 8
    assert (night(model, tmp_path).files_done, len(read(tmp_path))) == (1, 12)


def test_rows_that_a_killed_run_published_still_count_against_the_limit(model, tmp_path, monkeypatch):
    save(tmp_path / "in/a.csv", documents(10, blank_every=2))
    before_call(monkeypatch, Publisher, "write", 0, crash)
    with pytest.raises(Crash):
        night(model, tmp_path)
    assert night(model, tmp_path).exit_status == 4
