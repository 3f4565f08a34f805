import json
import math
import shutil

import pytest

from docsieve.cli import main
from nightly.nights import documents, ids, night, read, save


@pytest.fixture
def command(model, tmp_path, capsys):
    """Runs `docsieve classify --json`, and returns its exit status and its result or error."""

    def run(*flags, model=model):
        status = main(["classify", str(model), str(tmp_path / "in"), "--out", str(tmp_path / "out"), "--json", *flags])
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if printed.out else printed.err

    return run


def test_a_dry_run_lists_what_is_pending_and_writes_nothing(command, tmp_path):
    save(tmp_path / "in/a.csv", documents(2))
    assert command("--dry-run")[1]["pending"] == [str(tmp_path / "in/a.csv")]
    assert not (tmp_path / "out").exists()
    assert command("--exact")[0] == 0
    assert command("--dry-run")[1] == {"pending": [], "bytes": 0, "files_skipped": 1}


def test_the_limit_on_rejected_rows_sets_the_exit_status(command, tmp_path):
    save(tmp_path / "in/a.csv", documents(10, blank_every=5))
    assert command() == (4, json.loads((tmp_path / "out/summary.json").read_text()))
    assert command("--max-rejected", "20")[0] == 2
    assert command("--max-rejected", "20%")[0] == 0


def test_the_models_columns_are_the_default_and_its_encoding_is_not(command, other_model, tmp_path):
    """A model of an older format still opens after its settings are edited."""
    trained = shutil.copytree(other_model, tmp_path / "model")
    config = json.loads((trained / "config.json").read_text())
    config["settings"]["data"] |= {"text_columns": ["body"], "id_column": "key", "encoding": "cp1252"}
    (trained / "config.json").write_text(json.dumps(config))
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_bytes("key,other,body\ncafé,thé,a late parcel\n".encode())
    assert (command(model=trained)[0], ids(tmp_path)) == (0, ["café"])
    assert (command("--id-column", "other", "--reclassify", model=trained)[0], ids(tmp_path)) == (0, ["thé"])


def test_awkward_texts_are_classified_and_come_out_as_they_went_in(model, tmp_path):
    texts = ["refund " * 750_000, "qzx wvk", "parcel", "NA", "a\0b", "退款 🙂", "استرداد", "<script>", "=1+1"]
    save(tmp_path / "in/a.jsonl", [{"text": text} for text in texts])
    night(model, tmp_path, keep=["text"])
    table = read(tmp_path)
    assert table["text"].to_pylist() == texts
    assert all(map(math.isfinite, table["confidence"].to_pylist()))
    assert (table["id"].null_count, table["row"].to_pylist()) == (len(texts), list(range(1, len(texts) + 1)))
