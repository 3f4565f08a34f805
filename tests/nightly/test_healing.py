"""Whatever is lost or damaged outside `predictions/` is made again from the inputs and the published results."""

import shutil

import pytest

from docsieve.errors import DocsieveError
from nightly.nights import documents, move, night, read, save

pytestmark = pytest.mark.usefixtures("classified")


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-50])


def change_a_count(file):
    assert '"rejected":2' in file.read_text()
    file.write_text(file.read_text().replace('"rejected":2', '"rejected":0'))


def change_the_format(file):
    assert '"format":2' in file.read_text()
    file.write_text(file.read_text().replace('"format":2', '"format":3'))


def turn_into_folder(file):
    file.unlink()
    file.mkdir()


def turn_into_file(folder):
    shutil.rmtree(folder)
    folder.write_text("?")


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("rejected", shutil.rmtree),
        ("rejected/*", cut_short),
        ("_docsieve", shutil.rmtree),
        ("_docsieve", turn_into_file),
        ("_docsieve/staging", turn_into_file),
        ("_docsieve/.lock", turn_into_folder),
        ("_docsieve/ledger.json", cut_short),
        ("_docsieve/ledger.json", turn_into_folder),
        ("_docsieve/ledger.json", lambda file: file.write_text("[]")),
        ("_docsieve/ledger.json", change_a_count),
        ("_docsieve/ledger.json", change_the_format),
        ("_docsieve/hashes/*", cut_short),
        ("_docsieve/hashes/*", turn_into_folder),
        ("_docsieve/hashes/*", lambda file: file.write_bytes(file.read_bytes()[::-1])),
        ("predictions/empty.parquet", cut_short),
        ("runs/*", cut_short),
    ],
)
def test_damage_heals_without_classifying(model, tmp_path, classified, pattern, damage):
    """The last night retires a file, which takes the stored hashes of the other."""
    save(tmp_path / "in/a.csv", documents(10))
    night(model, tmp_path)
    save(tmp_path / "in/b.csv", documents(140, blank_every=70))
    night(model, tmp_path)
    before = read(tmp_path), read(tmp_path, "rejected")
    classified.clear()
    assert [damage(file) for file in list((tmp_path / "out").glob(pattern))]
    summary = night(model, tmp_path)
    assert (summary.exit_status, summary.files_skipped, summary.files_retired, classified) == (0, 2, 0, [])
    assert (read(tmp_path), read(tmp_path, "rejected")) == before
    (tmp_path / "in/a.csv").unlink()
    assert night(model, tmp_path).rows_retired == 10


def test_a_newer_versions_folder_is_refused(model, tmp_path, monkeypatch):
    save(tmp_path / "in/a.csv", documents(2))
    with monkeypatch.context() as patch:
        patch.setattr("docsieve.nightly.ledger.FORMAT", 3)
        night(model, tmp_path)
    with pytest.raises(DocsieveError, match="A newer version"):
        night(model, tmp_path)


def test_a_move_is_seen_without_the_ledger(model, tmp_path, classified):
    save(tmp_path / "in/a.csv", documents(5))
    night(model, tmp_path)
    shutil.rmtree(tmp_path / "out/_docsieve")
    move(tmp_path / "in/a.csv", tmp_path / "in/b.csv")
    assert (night(model, tmp_path).files_moved, len(read(tmp_path)), len(classified)) == (1, 5, 5)


def test_losing_the_ledger_changes_no_verdict(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(4, blank_every=2))
    for max_rejected, status in ((0.1, 4), (1, 0)):
        night(model, tmp_path, max_rejected=max_rejected)
        (tmp_path / "out/_docsieve/ledger.json").unlink()
        assert night(model, tmp_path).exit_status == status


@pytest.mark.parametrize(("on_change", "files_done"), [("reclassify", 1), ("only-new", 0)])
def test_losing_the_ledger_forgets_no_change_of_model(model, other_model, tmp_path, on_change, files_done):
    save(tmp_path / "in/old.csv", documents(2, 1))
    night(model, tmp_path)
    save(tmp_path / "in/new.csv", documents(2, 2))
    night(other_model, tmp_path, inputs=["in/new.csv"], on_change=on_change)
    (tmp_path / "out/_docsieve/ledger.json").unlink()
    with pytest.raises(DocsieveError, match="made differently"):
        night(model, tmp_path)
    assert night(other_model, tmp_path).files_done == files_done
