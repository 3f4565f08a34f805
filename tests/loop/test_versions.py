import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from docsieve import Classifier, DocsieveError
from docsieve.classifier.manifest import read_manifest
from docsieve.classifier.versions import (
    check_replaceable,
    copy_version,
    find_manifest,
    live_metrics,
    read_history,
    write_model,
)
from docsieve.cli import main
from docsieve.errors import TemporaryError
from docsieve.store import locks
from docsieve.store.location import Location
from docsieve.workflows.rollback import list_versions, roll_back

STORED = Path(__file__).parents[1] / "stored"
A, B, C, D = "ed3d6669e3141f83", "2b6bc7fe83040e7b", "89ef0d45bbbf60c3", "da73c3684a71727b"
FOLDERS = {A: "format-1/iigat", B: "format-3/pasig", C: "format-1/pasig", D: "format-2/pasig"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Models as earlier releases wrote them, by id, each with a report that names it."""
    folder = tmp_path_factory.mktemp("stored")
    for model_id, name in FOLDERS.items():
        (shutil.copytree(STORED / name, folder / model_id) / "report.html").write_text(model_id)
    return {model_id: Location.of(folder / model_id) for model_id in FOLDERS}


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda file: None)


@pytest.fixture
def out(tmp_path):
    return Location.of(tmp_path / "model")


@pytest.fixture
def publish(stored):
    def publish(out, *model_ids):
        for model_id in model_ids:
            if (out / "config.json").exists():
                copy_version(stored[model_id], model_id, out, read_manifest(out).model_id)
            else:
                stored[model_id].copy_to(out)

    return publish


def save(trained, out):
    """As `train` saves. Returns the id."""
    manifest = read_manifest(trained := Location.of(trained))
    files = {name: manifest.folder(trained) / name for name in manifest.files}
    beside = {"metrics.json": (trained / "metrics.json").read_bytes(), "report.html": manifest.model_id.encode()}
    write_model(out, manifest, files, beside)
    return manifest.model_id


def live(out):
    """The id of the model in `out`, which must have its own weights, metrics and report."""
    manifest = read_manifest(out)
    manifest.verify(manifest.folder(out))
    assert (out / "metrics.json").read_json()["model_id"] == manifest.model_id
    assert (out / "report.html").read_bytes().decode() == manifest.model_id
    return manifest.model_id


def kept(out):
    return [version.model_id for version in read_history(out).versions]


def weights(out):
    return [info.base_name for info in out.listing() if info.base_name.startswith("weights-")]


class FailingDisk:
    """A file system on which the changes fail whose numbers, counted from 0, are in `failing`."""

    def __init__(self, real, failing):
        self.real, self.failing, self.changes = real, failing, 0

    def __getattr__(self, name):
        if name in ("open_output_stream", "move", "delete_file", "delete_dir"):
            self.changes += 1
            if self.changes - 1 in self.failing:
                raise OSError("No space left on device")
        return getattr(self.real, name)


def test_the_last_three_versions_are_kept_and_roll_back_byte_for_byte(out, publish, stored):
    publish(out, A)
    (out / "versions/2026/notes.txt").write_bytes(b"mine")
    publish(out, B, C, D)
    assert (live(out), kept(out), len(weights(out))) == (D, [D, C, B], 3)
    for expected in (C, B):
        roll_back(out)
        assert live(out) == expected
        assert (out / "config.json").read_bytes() == (stored[expected] / "config.json").read_bytes()
    assert Classifier.load(out).predict(["refund"]) == Classifier.load(stored[B]).predict(["refund"])
    with pytest.raises(DocsieveError, match=f"no version from before.*--to: {D}, {C}"):
        roll_back(out)
    roll_back(out, D[:4])
    assert (live(out), (out / "versions/2026/notes.txt").read_bytes()) == (D, b"mine")


def test_a_rollback_returns_to_what_was_live_and_not_to_a_version_that_was_rejected(out, publish):
    publish(out, A, B, C)
    roll_back(out, A)
    publish(out, D)
    assert kept(out) == [D, C, A]
    roll_back(out)
    assert live(out) == A


def test_saving_the_same_model_again_pushes_no_other_out(out, publish, model):
    publish(out, A, B)
    for _ in range(3):
        new = save(model, out)
    assert kept(out) == [new, B, A]
    roll_back(out)
    assert live(out) == B


def test_a_run_finds_the_version_that_it_began_with_for_as_long_as_that_is_kept(out, publish):
    assert live_metrics(out) is None
    publish(out, A, B, C)
    assert (find_manifest(out).model_id, find_manifest(out, A).model_id, live_metrics(out)["model_id"]) == (C, A, C)
    publish(out, D)
    with pytest.raises(TemporaryError, match="no longer kept"):
        find_manifest(out, A)


@pytest.mark.parametrize("damage", [b"", b'{"docsieve_format": 3, "lab', b"[]", b"\xff\xfe\x00", None])
def test_a_model_whose_config_is_damaged_or_gone_rolls_back(damage, out, publish):
    publish(out, A, B, C)
    roll_back(out)
    if damage is None:
        (out / "config.json").remove()
    else:
        (out / "config.json").write_bytes(damage)
        with pytest.raises(DocsieveError, match=f"rollback .* --to {B}"):
            check_replaceable(out)
    assert [version.model_id for version in list_versions(out) if version.live] == [B]
    roll_back(out)
    assert live(out) == A
    assert damage is None or (out / "versions/edited-config.json").read_bytes() == damage


def test_an_edited_config_never_takes_the_place_of_the_one_that_was_saved(out, publish, stored, model):
    publish(out, A, B)
    config = (out / "config.json").read_json()
    (out / "config.json").write_json(config | {"labels": config["labels"][::-1]})
    roll_back(out)  # In an older format, the edit is a model with an id of its own.
    assert (out / "config.json").read_bytes() == (stored[B] / "config.json").read_bytes()

    new = save(model, out)
    config = (out / "config.json").read_json()
    (out / "config.json").write_json(config | {"labels": config["labels"][::-1]})
    roll_back(out, new)
    assert (live(out), (out / "config.json").read_json()) == (new, config)


def test_a_version_that_is_damaged_or_unknown_is_not_made_live(out, publish):
    publish(out, A, B)
    (out / f"weights-{A}/network.safetensors").write_bytes(b"cut short")
    for to, cause in ((None, "cannot be restored"), ("", "does not name"), ("../x", "does not name")):
        with pytest.raises(DocsieveError, match=cause):
            roll_back(out, to)
    assert live(out) == B
    with pytest.raises(DocsieveError, match="no model at"):
        roll_back(out / "nowhere")
    assert not (out / "nowhere").exists()


def test_a_promotion_gives_way_to_a_model_that_went_live_meanwhile(out, publish, stored):
    publish(out, A, B)
    with pytest.raises(TemporaryError, match="went live"):
        copy_version(stored[C], C, out, replacing=A)
    assert live(out) == B


@pytest.mark.slow
@pytest.mark.parametrize("lasting", [False, True], ids=["one failure", "killed"])
def test_a_save_that_fails_at_any_step_leaves_one_whole_model(lasting, publish, stored, tmp_path):
    for step in count():
        publish(out := Location.of(tmp_path / str(step)), B)
        disk = FailingDisk(out.filesystem, range(step, 10**6 if lasting else step + 1))
        try:
            copy_version(stored[A], A, replace(out, filesystem=disk), B)
            expected = {A}
        except OSError:
            expected = {A, B} if lasting else {B}
        if lasting:  # The copies at the top may be missing, but are never another model's.
            found = read_manifest(out).model_id
            assert all(
                found.encode() in file.read_bytes()
                for file in (out / "metrics.json", out / "report.html")
                if file.exists()
            )
            roll_back(out, found)
        assert live(out) in expected
        assert lasting or kept(out) == [*expected - {B}, B]
        publish(out, C)
        assert live(out) == C
        assert not [info for info in out.listing() if info.base_name.startswith(".")]
        if disk.changes <= step:
            break
    assert step > 20


def test_a_first_save_that_is_killed_leaves_a_folder_that_can_be_trained_into(model, tmp_path):
    counter = FailingDisk(Location.of(tmp_path).filesystem, ())
    save(model, replace(Location.of(tmp_path / "whole"), filesystem=counter))
    for step in range(1, counter.changes - 2, 4):
        out = Location.of(tmp_path / str(step))
        with pytest.raises(OSError, match="No space"):
            save(model, replace(out, filesystem=FailingDisk(out.filesystem, range(step, 10**6))))
        assert save(model, out) == live(out)


@pytest.mark.parametrize("store", ["disk", pytest.param("s3", marks=pytest.mark.slow)])
def test_two_saves_at_once_leave_one_live_and_the_other_kept(store, out, model, worse_model, request, monkeypatch):
    if store == "s3":
        monkeypatch.setattr(locks, "LEASE_SECONDS", 12.0)
        monkeypatch.setattr("docsieve.store.pacing.SECONDS_BETWEEN_WRITES", 0)
        out = Location.of(f"{request.getfixturevalue('bucket')}/model")
    together = threading.Barrier(2)

    def race(trained):
        together.wait()
        return save(trained, out)

    with ThreadPoolExecutor(2) as pool:
        both = set(pool.map(race, [model, worse_model]))
    last = live(out)
    roll_back(out)
    assert {last, live(out)} == both


def test_the_command_lists_the_versions_with_their_scores_and_rolls_back(out, publish, stored, capsys):
    publish(out, A)
    assert main(["rollback", str(out)]) == 2
    publish(out, B)
    capsys.readouterr()
    assert main(["rollback", str(out), "--list", "--json"]) == 0
    new, old = json.loads(capsys.readouterr().out)["versions"]
    assert (new["model_id"], new["live"], new["previous"], new["promoted_from"]) == (B, True, A, str(stored[B]))
    assert (old["live"], old["scores"]["split"], old["scores"]["texts"]) == (False, "test", 11)
    assert main(["rollback", str(out)]) == 0
    assert f"{A} is live" in capsys.readouterr().out
    assert live(out) == A
