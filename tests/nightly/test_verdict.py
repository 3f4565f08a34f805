import gzip

import boto3
import pytest

from nightly.nights import documents, ids, night, save

pytestmark = pytest.mark.usefixtures("classified")


@pytest.fixture
def bad_night(model, tmp_path):
    save(tmp_path / "in/bad.csv", documents(40, blank_every=2))
    summary = night(model, tmp_path)
    assert (summary.exit_status, summary.predicted, summary.judged.reasons) == (4, 20, {"the text is blank": 20})
    return tmp_path


def test_rejections_up_to_the_limit_pass(model, tmp_path):
    save(tmp_path / "in/a.csv", documents(30, blank_every=10))
    assert night(model, tmp_path).exit_status == 0


def test_a_retry_does_not_turn_a_bad_night_green_even_with_a_late_file(model, bad_night):
    assert night(model, bad_night).exit_status == 4
    save(bad_night / "in/late.csv", documents(3, 1))
    assert night(model, bad_night).exit_status == 4


def test_the_next_night_is_judged_by_its_own_rows(model, bad_night):
    save(bad_night / "in/next.csv", documents(30, 1))
    assert [night(model, bad_night).exit_status for _ in range(2)] == [0, 0]


def test_repairing_the_file_ends_a_bad_night(model, bad_night):
    save(bad_night / "in/bad.csv", documents(40))
    assert night(model, bad_night).exit_status == 0


def test_accepting_the_rows_once_ends_a_bad_night(model, bad_night):
    assert night(model, bad_night, max_rejected=1).exit_status == 0
    assert night(model, bad_night).exit_status == 0


def test_a_truncated_file_is_named_publishes_nothing_and_is_tried_again(model, tmp_path, monkeypatch):
    monkeypatch.setattr("docsieve.corpus.batches.BATCH_ROWS", 500)
    save(tmp_path / "in/good.csv", documents(2))
    cut = tmp_path / "in/cut.jsonl.gz"
    whole = gzip.compress(b'{"text": "a late goal"}\n' * 2000)
    cut.write_bytes(whole[:-10])
    for _ in range(2):
        summary = night(model, tmp_path)
        assert (summary.exit_status, [failure.source for failure in summary.failures]) == (3, [str(cut)])
        assert ids(tmp_path) == ["0-1", "0-2"]
    cut.write_bytes(whole)
    assert night(model, tmp_path).predicted == 2000


@pytest.mark.slow
def test_a_key_that_cannot_be_addressed_fails_alone(model, bucket):
    boto3.client("s3").put_object(Bucket=bucket.removeprefix("s3://"), Key="in//a.csv", Body=b"text\nlate\n")
    save(f"{bucket}/in/b.csv", documents(2))
    assert (night(model, bucket).exit_status, ids(bucket)) == (3, ["0-1", "0-2"])


def test_drift_fails_a_run_only_on_request_and_then_also_its_retry(model, tmp_path):
    save(tmp_path / "in/a.jsonl", [{"text": f"qzx{row} wvk{row}"} for row in range(100)])
    assert [night(model, tmp_path, fail_on_drift=True).exit_status for _ in range(2)] == [5, 5]
    summary = night(model, tmp_path)
    assert (summary.exit_status, summary.drift.alert) == (0, True)
    assert "of the words are unknown" in (tmp_path / "out/report.html").read_text()


def test_a_new_topic_shows_as_foreign_and_gets_the_other_label(model, tmp_path):
    save(tmp_path / "in/a.jsonl", documents(140) + [{"text": f"qzx{row} wvk{row} jjq"} for row in range(60)])
    summary = night(model, tmp_path, answering={"other": "none of these"})
    assert summary.judged.foreign_share == summary.judged.labels["none of these"] / 200
    assert 0.25 < summary.judged.foreign_share < 0.4
    assert "foreign" in [signal.name for signal in summary.drift.signals if signal.alert]


def test_the_page_shows_names_as_text(model, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/<script>.parquet").write_bytes(b"not Parquet")
    night(model, tmp_path)
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;.parquet" in page and "<script>" not in page
