"""Nights of adding, moving, rewriting, truncating and deleting inputs, in any order, and some of them cut off."""

import itertools
import random
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest

from docsieve.nightly import publisher
from docsieve.store.locks import FileLock
from nightly.nights import documents, move, night, read, retired, save

BOUND = 3


class Crash(BaseException):
    pass


class Operator:
    """Changes the inputs at random, and keeps track of what `predictions/` and `rejected/` must hold."""

    def __init__(self, folder, seed):
        self.folder, self.draw, self.numbers = folder, random.Random(seed), itertools.count()
        self.files = {}
        """The rows of each input that is there and whole."""
        self.kept = {}
        """The rows of each input that is gone or empty, and whose results must stay."""
        self.touched = set()
        """Changed since the last night."""
        self.steps = [self.add, self.move, self.rewrite, self.overwrite, self.append, self.truncate, self.delete]

    def change_something(self):
        settled = sorted(self.files.keys() - self.touched)
        name = self.draw.choice(settled) if settled else None
        self.touched.add(name)
        (self.draw.choice([self.add, *self.steps]) if name else self.add)(name)

    def add(self, _):
        self._save(self._new_name(), self._new_rows())

    def move(self, name):
        target = self._new_name()
        move(self.folder / name, self.folder / target)
        self.files[target] = self.files.pop(name)
        self.touched.add(target)

    def rewrite(self, name):
        """As Spark does: other names, another order and another number of files."""
        rows, count = self.files.pop(name), self.draw.randint(1, 3)
        (self.folder / name).unlink()
        rows = self.draw.sample(rows, len(rows))
        for share in filter(None, (rows[start::count] for start in range(count))):
            self._save(self._new_name(), share)

    def overwrite(self, name):
        self._save(name, self._new_rows())

    def append(self, name):
        self._save(name, self.files[name] + self._new_rows())

    def truncate(self, name):
        (self.folder / name).write_bytes(b"")
        self.kept[name] = self.files.pop(name)

    def delete(self, name):
        (self.folder / name).unlink()
        self.kept[name] = self.files.pop(name)

    def prune(self):
        self.kept = {name: rows for name, rows in self.kept.items() if (self.folder / name).exists()}

    def expected(self):
        files = self.files | self.kept
        return Counter(
            (str(self.folder / name), number, row["id"]) for name in files for number, row in enumerate(files[name], 1)
        )

    def _new_name(self):
        return f"{self.draw.choice(['new', 'done'])}/{next(self.numbers)}.jsonl"

    def _new_rows(self):
        """The last row of a large file is rejected."""
        count, seed = self.draw.choice([1, 6, 150]), next(self.numbers)
        rows = [row | {"text": f"{row['text']} {row['id']}"} for row in documents(count, seed)]
        return rows + [{"id": f"{seed}-blank", "text": ""}] * (count > 100)

    def _save(self, name, rows):
        save(self.folder / name, rows)
        self.files[name] = rows
        self.touched.add(name)


def cut_off(monkeypatch, steps, run):
    """Each step that a reader could see follows a check of the lock."""
    left = iter(range(steps))

    def check(self):
        if next(left, None) is None:
            raise Crash

    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(FileLock, "check", check)
        run()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_current_row_is_there_once_and_no_recent_answer_is_lost(model, tmp_path, monkeypatch, classified, seed):
    monkeypatch.setattr(publisher, "RETIRED_RUNS", BOUND)
    operator, before, folders_before = Operator(tmp_path / "in", seed), set(), set()
    lost = []  # The answers that left `predictions/`, for each run that retired something.
    for _ in range(16):
        operator.touched.clear()
        for _ in range(operator.draw.randint(1, 3)):
            operator.change_something()
        if prune := operator.draw.random() < 0.15:
            operator.prune()
        run = partial(night, model, tmp_path, prune=prune, allow_empty=True, max_rejected=1)
        if operator.draw.random() < 0.3:
            cut_off(monkeypatch, operator.draw.randint(1, 8), run)
        summary = run()

        emptied = [name for name in operator.kept if (operator.folder / name).exists()]
        assert (summary.files_failed, summary.exit_status) == (len(emptied), 3 if emptied else 0)
        predictions = read(tmp_path).to_pylist()
        rows = predictions + read(tmp_path, "rejected").to_pylist()
        assert Counter((row["source"], row["row"], row["id"]) for row in rows) == operator.expected()

        answers = {(row["id"], row["label"]) for row in predictions}
        folders = set(tmp_path.glob("out/retired/*"))
        lost += [before - answers] * len(folders - folders_before)
        recoverable = {(row["id"], row["label"]) for row in retired(tmp_path)}
        assert (before - answers).union(*lost[1 - BOUND :]) <= recoverable
        assert len(folders) == min(len(lost), BOUND)
        before, folders_before = answers, folders
