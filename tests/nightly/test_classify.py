import json
import shutil
import subprocess
import sys

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docsieve.classifier.classifier import Classifier
from docsieve.classifier.manifest import read_manifest
from docsieve.errors import DocsieveError
from docsieve.nightly import tasks
from docsieve.nightly.columns import PREDICTIONS
from docsieve.store.location import Location
from docsieve.workflows import classify as workflow
from nightly.nights import difference, documents, ids, night, read, retired, save


@pytest.mark.slow
def test_each_row_gets_the_label_that_the_model_gives_its_text(model, root):
    rows = documents(30, 1) + documents(30, 2)
    save(root / "in/a.csv", rows[:30])
    save(root / "in/b.parquet", rows[30:])
    summary = night(model, root, keep=["text"])
    table = read(root)
    direct = Classifier.load(model).classify(table["text"])
    assert table.select(["id", "text"]).to_pylist() == rows
    assert table["label"] == direct["label"]
    assert table["confidence"].to_pylist() == pytest.approx(direct["confidence"].to_pylist(), abs=1e-5)
    assert set(table["run"].to_pylist()) == {summary.run}
    assert (root / "out/summary.json").read_json() == (root / f"out/runs/{summary.run}.json").read_json()


@pytest.mark.slow
def test_only_new_and_changed_files_are_classified_and_nothing_is_doubled(model, root):
    for seed, name in enumerate(["changes", "goes", "stays"]):
        save(root / f"in/{name}.csv", documents(2, seed, blank_every=2))
    night(model, root)
    save(root / "in/changes.csv", documents(3, 5))
    (root / "in/goes.csv").remove()
    save(root / "in/new.csv", documents(1, 6))
    summary = night(model, root)
    assert (summary.files_done, summary.files_skipped, summary.rows_in) == (2, 1, 4)
    assert ids(root) == ["5-1", "5-2", "5-3", "1-1", "6-1", "2-1"]
    assert ids(root, "rejected") == ["1-2", "2-2"]


@pytest.mark.slow
def test_a_rerun_makes_no_request_per_file(model, bucket, s3_server):
    def requests_in_a_rerun(seeds):
        for seed in seeds:
            save(f"{bucket}/in/{seed}.csv", documents(1, seed))
        night(model, bucket)
        before = s3_server.requests()
        assert night(model, bucket).files_done == 0
        return s3_server.requests() - before

    assert requests_in_a_rerun(range(1)) + 5 >= requests_in_a_rerun(range(1, 16))


@pytest.mark.slow
def test_a_rerun_imports_neither_torch_nor_ray(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(3))
    night(model, tmp_path)
    command = ["-X", "importtime", "-m", "docsieve", "classify", model, tmp_path / "in", "--out", tmp_path / "out"]
    done = subprocess.run([sys.executable, *map(str, command), "--json"], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["files_skipped"] == 1
    assert not {"torch", "ray"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_published_files_outrank_the_ledger(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(3))
    night(model, tmp_path)
    (tmp_path / "out/_docsieve/ledger.json").unlink()
    assert night(model, tmp_path).files_done == 0
    shutil.rmtree(tmp_path / "out/predictions")
    assert night(model, tmp_path).files_done == 1


def test_results_with_no_rows_are_still_tables(model, tmp_path):
    (tmp_path / "in").mkdir()
    night(model, tmp_path, allow_empty=True)
    assert read(tmp_path).schema == PREDICTIONS
    for folder in ("predictions", "rejected"):
        assert duckdb.read_parquet(f"{tmp_path}/out/{folder}/*.parquet").fetchall() == []


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(st.lists(st.one_of(st.none(), st.just(b"{broken"), st.text(st.characters())), max_size=12), max_size=3))
def test_rows_in_equal_predicted_plus_rejected(model, tmp_path_factory, files):
    root = tmp_path_factory.mktemp("rows")
    (root / "in").mkdir()
    expected = []
    for number, texts in enumerate(files):
        lines = [text if isinstance(text, bytes) else json.dumps({"text": text}).encode() for text in ["one", *texts]]
        (root / f"in/{number}.jsonl").write_bytes(b"\n".join(lines))
        expected += [(str(root / f"in/{number}.jsonl"), row + 1) for row in range(len(lines))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "TASK_BYTES", 100)
        summary = night(model, root, allow_empty=True)
    found = [
        (row["source"], row["row"]) for name in ("predictions", "rejected") for row in read(root, name).to_pylist()
    ]
    assert sorted(found) == expected
    assert (summary.rows_in, summary.predicted) == (len(expected), len(read(root)))


def test_workers_that_share_a_compressed_file_give_the_rows_of_one(model, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "TASK_BYTES", 1000)
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 20)
    save(tmp_path / "in/a.jsonl.gz", documents(300, blank_every=7))
    night(model, tmp_path, out="alone")
    plan = tasks.plan_tasks
    monkeypatch.setattr(tasks, "plan_tasks", lambda *arguments, parallel: plan(*arguments, parallel=True)[::-1])
    night(model, tmp_path)
    difference(tmp_path, "out", "alone")


@pytest.mark.ray
def test_a_large_input_goes_to_ray_and_gives_the_same_rows(model, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "TASK_BYTES", 20_000)
    save(tmp_path / "in/a.csv", documents(20, 1, blank_every=7))
    save(tmp_path / "in/b.jsonl.gz", documents(4500, 2, blank_every=50))
    save(tmp_path / "in/c.jsonl", documents(600, 3))
    (tmp_path / "in/d.parquet").write_bytes(b"PAR1")
    assert night(model, tmp_path, out="local", engine="auto").engine == "local"
    monkeypatch.setattr("docsieve.engine.choice.RAY_ABOVE_BYTES", 1000)
    monkeypatch.setattr("docsieve.engine.choice.RAY_ABOVE_CORES", 0)
    summary = night(model, tmp_path, engine="auto")
    assert (summary.engine, summary.files_done, summary.files_failed) == ("ray", 3, 1)
    difference(tmp_path, "out", "local")


class TestAnotherModel:
    @pytest.fixture
    def root(self, model, tmp_path):
        save(tmp_path / "in/old.csv", documents(2, 1))
        night(model, tmp_path)
        save(tmp_path / "in/new.csv", documents(2, 2))
        return tmp_path

    def test_is_refused_and_changes_nothing(self, root, other_model):
        with pytest.raises(DocsieveError, match=r"the model was .* --reclassify .* --only-new"):
            night(other_model, root)
        assert ids(root) == ["1-1", "1-2"]

    def test_so_is_an_option_that_affects_results(self, root, model):
        with pytest.raises(DocsieveError, match="--text-column was text, now id"):
            night(model, root, reading={"text_columns": ["id"]})

    def test_only_new_keeps_old_results_and_is_needed_once(self, root, other_model):
        assert night(other_model, root, on_change="only-new").files_done == 1
        assert night(other_model, root).files_done == 0
        assert len(read(root)["model"].unique()) == 2

    def test_reclassify_carries_on_in_later_runs_and_is_not_repeated(self, root, other_model):
        night(other_model, root, inputs=["in/new.csv"], on_change="reclassify")
        assert night(other_model, root).files_done == 1
        assert night(other_model, root, on_change="reclassify").files_done == 0
        assert read(root)["model"].to_pylist() == [read_manifest(Location.of(other_model)).model_id] * 4

    @pytest.mark.parametrize(
        ("options", "says"),
        [
            ({"keep": ["text"]}, "--keep was not set, now text"),
            ({"reading": {"quote": "none"}}, "--quote was not set, now none"),
            ({"reading": {"header": False}}, "--no-header was not set, now on"),
        ],
    )
    def test_so_are_other_kept_columns_and_other_ways_to_read(self, root, model, options, says):
        with pytest.raises(DocsieveError, match=says):
            night(model, root, **options)

    def test_the_answers_that_reclassify_replaces_are_set_aside(self, root, other_model):
        before = read(root).to_pylist()
        night(other_model, root, on_change="reclassify")
        assert retired(root) == before

    def test_one_that_replaces_the_folder_midway_is_never_used(self, root, model, other_model, monkeypatch):
        live = shutil.copytree(str(model), root / "model")
        open_engine = workflow.open_engine

        def replace_then_open(*arguments, **named):
            shutil.copytree(other_model, live, dirs_exist_ok=True)
            return open_engine(*arguments, **named)

        monkeypatch.setattr(workflow, "open_engine", replace_then_open)
        night(live, root)
        assert read(root)["model"].to_pylist() == [read_manifest(Location.of(model)).model_id] * 4


def test_a_rerun_with_nothing_to_do_keeps_the_nights_page(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(3))
    (tmp_path / "in/damaged.parquet").write_bytes(b"PAR1")
    first, again = night(model, tmp_path), night(model, tmp_path)
    assert first.run in (tmp_path / "out/report.html").read_text()
    assert json.loads((tmp_path / "out/summary.json").read_text())["run"] == again.run
    assert night(model, tmp_path, exclude=["damaged.*"]).run in (tmp_path / "out/report.html").read_text()


def test_a_first_run_with_a_wrong_option_does_not_bind_the_next(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(2))
    assert night(model, tmp_path, keep=["typo"]).exit_status == 3
    assert night(model, tmp_path).exit_status == 0
    assert read(tmp_path).schema == PREDICTIONS


def test_a_kept_column_with_one_of_our_names_is_renamed(model, tmp_path):
    save(tmp_path / "in/a.jsonl", [{"text": "a late goal", "label": "007", "day": None}])
    night(model, tmp_path, keep=["label", "day"])
    assert read(tmp_path).select(["input_label", "day"]).to_pylist() == [{"input_label": "007", "day": None}]


def test_out_inside_the_input_is_not_read(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(2))
    night(model, tmp_path, out="in/out")
    summary = night(model, tmp_path, out="in/out")
    assert (summary.files_done, summary.files_skipped, summary.files_failed) == (0, 1, 0)


@pytest.mark.parametrize(
    ("out", "says"), [("mine", "did not write"), ("mine/summary.json", "is a file"), ("", "inside")]
)
def test_someone_elses_folder_is_left_alone(model, tmp_path, out, says):
    save(tmp_path / "in/a.csv", documents(2))
    Location.of(tmp_path / "mine/summary.json").write_json("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(DocsieveError, match=says):
        night(model, tmp_path, out=out or str(tmp_path))
    assert sorted(tmp_path.rglob("*")) == before
