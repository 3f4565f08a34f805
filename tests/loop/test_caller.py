import logging
import signal

import pytest
from jupyter_client.manager import start_new_kernel

from docsieve import DocsieveError
from docsieve.api.caller import as_guest

CELL = """
import time
from docsieve.api.caller import as_guest
from docsieve.progress import progress

with as_guest(), progress("Reading <b>") as report:
    report(0, 4)
    time.sleep(0.6)
    report(1, 4)
"""


@pytest.mark.slow
def test_a_notebook_shows_a_bar_with_the_time_left_and_then_a_line(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    kernel, client = start_new_kernel()
    messages = []
    try:
        client.execute_interactive(CELL, output_hook=messages.append, timeout=60)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    first, second, last = (one["content"]["data"]["text/html"] for one in messages if "display_data" in one["msg_type"])
    assert first.startswith("Reading &lt;b&gt; <progress>")
    assert '<progress value="0.250"></progress> 25%, about 0:00:0' in second
    assert last == ""
    assert "Reading <b>: done in" in "".join(one["content"]["text"] for one in messages if one["msg_type"] == "stream")


def test_what_a_library_takes_over_is_given_back_even_after_an_error():
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(DocsieveError, match="No space"), as_guest():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        logging.getLogger("imported-meanwhile").setLevel(logging.CRITICAL)
        raise OSError("No space left on device")
    assert signal.getsignal(signal.SIGTERM) == handler
    assert logging.getLogger("imported-meanwhile").isEnabledFor(logging.WARNING)
