import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from pyarrow import fs

from busy_store import answering
from docsieve.cli import main
from docsieve.errors import DocsieveError, without_credentials
from docsieve.store import pacing
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.store.outages import is_temporary


@pytest.mark.parametrize(("status", "exit_status"), [(503, 75), (429, 75), (500, 75), (403, 2)])
def test_a_busy_store_gives_the_status_that_says_to_retry(status, exit_status, monkeypatch):
    with answering(status) as bucket:
        with pytest.raises(OSError) as raised:
            (bucket / "a.csv").read_bytes()
        assert is_temporary(raised.value) == (exit_status == 75)
        monkeypatch.setattr(Cache, "at", lambda where: Cache(bucket))
        assert main(["cache"]) == exit_status


def test_a_message_that_quotes_a_users_text_is_no_outage():
    assert not is_temporary(DocsieveError('No column "text". It has: HTTP status 503.'))


def test_writes_to_one_key_of_a_store_are_spaced_and_no_others_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(pacing, "SECONDS_BETWEEN_WRITES", 0.2)
    written = []

    class Recording(fs.LocalFileSystem):
        def move(self, source, target):
            written.append(time.monotonic())
            super().move(source, target)

    store = Location(Recording(), str(tmp_path), "gs")
    with ThreadPoolExecutor(3) as threads:
        list(threads.map((store / "ledger.json").write_json, range(3)))
    assert len(written) == 3 and min(later - earlier for earlier, later in pairwise(written)) >= 0.2

    monkeypatch.setattr(pacing, "SECONDS_BETWEEN_WRITES", 30)
    for file in (store / "a", store / "b", Location.of(tmp_path / "c"), Location.of(tmp_path / "c")):
        file.write_json(0)
    assert time.monotonic() - written[2] < 30


@pytest.mark.parametrize(
    "uri",
    [
        "s3://KEY:SECRET/SECRET@bucket/data",
        "s3://KEY:123/SECRET@bucket/data",
        "s3://KEY:SECRET SECRET@bucket/data",
        "s3://KEY:SECRET?SECRET@bucket/data",
        "s3://KEY:SECRET#SECRET@bucket/data",
        "s3://KEY:SECRET%zz@bucket/data",
        "s3://KEY:SECRET@bucket/data?token=SECRET",
        "s3://bucket/data?token=SECRET SECRET",
        " S3://KEY:SECRET@bucket/data?token=SECRET",
        "unknown://KEY:SECRET@bucket/data?token=SECRET",
    ],
)
def test_a_uri_that_cannot_be_opened_shows_no_credentials(uri):
    with pytest.raises(DocsieveError) as raised:
        Location.of(uri)
    shown = "".join(traceback.format_exception(raised.value))
    assert "KEY" not in shown and "SECRET" not in shown


def test_no_other_message_shows_them_either(capsys):
    uri = "s3://KEY:SEC/RET@bucket/a?token=SECRET"
    assert str(DocsieveError(f"The input {uri} is wrong. So is {uri}.")) == (
        "The input s3://bucket/a is wrong. So is s3://bucket/a."
    )
    assert without_credentials("Is it s3://bucket/me@home.csv? Yes.") == "Is it s3://bucket/me@home.csv? Yes."
    with pytest.raises(SystemExit):
        main(["cache", uri])
    assert capsys.readouterr().err.endswith("unrecognized arguments: s3://bucket/a\n")
