from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pytest

from docsieve.corpus.hashes import text_hashes
from docsieve.nightly.fingerprints import SAMPLE, BatchContent, Fingerprinter, TextHashes
from docsieve.store.location import Location


def plain_hash(text):
    def mix(state):
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    content = text.encode()
    state = mix(0x9E3779B97F4A7C15 + len(content))
    for start in range(0, len(content) + 1, 8):
        state = mix(state ^ int.from_bytes(content[start : start + 8], "little"))
    return state


@pytest.mark.parametrize("budget", [10**9, pytest.param(-1, marks=pytest.mark.slow)], ids=["interpreted", "compiled"])
def test_a_text_has_the_hash_of_the_equation_wherever_it_lies(monkeypatch, budget):
    monkeypatch.setattr("docsieve.kernels._items_left", budget)
    texts = ["", "\0", "\0\0", "退款 🙂", *("abcdefghijklmnopq"[:length] for length in range(1, 18))]
    column = pa.chunked_array([pa.array(["skipped", *texts[:5]])[1:], pa.array(texts[5:])])
    assert text_hashes(column).tolist() == list(map(plain_hash, texts))


@pytest.mark.parametrize(("count", "distinct"), [(SAMPLE, 10**9), (SAMPLE + 1, 10**9), (2000, 10**9), (2000, 20)])
@pytest.mark.parametrize("batches", [1, 7, 100])
def test_the_sample_and_the_stored_hashes_do_not_depend_on_the_batches(tmp_path, count, distinct, batches):
    hashes, store = (
        np.random.default_rng(0).integers(distinct, size=count, dtype=np.uint64),
        Location.of(tmp_path / "h"),
    )
    with ExitStack() as stack:
        fingerprinter = Fingerprinter(store, stack)
        for part in np.array_split(hashes, batches):
            fingerprinter.add(BatchContent(part, b""))
    stored = TextHashes(fingerprinter.fingerprint, count, store)
    assert stored.fingerprint.sampled.tolist() == (hashes.tolist() if count <= SAMPLE else sorted(set(hashes))[:SAMPLE])
    assert stored.are_intact() and np.array_equal(np.concatenate(list(stored.blocks())), hashes)
