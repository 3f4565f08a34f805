import json

import numpy as np
import pyarrow as pa
import pytest

from docsieve.nightly.drift import Profile, measure_drift


def classified(count, seed, *, labels=8, skew=1.0, sureness=8.0, length=80, unknown=0.05, foreign=0.03):
    generator = np.random.default_rng(seed)
    weights = 1 / np.arange(1, labels + 1) ** skew
    words = generator.geometric(1 / length, count)
    return pa.table(
        {
            "label": generator.choice(labels, count, p=weights / weights.sum()).astype(str),
            "certainty": generator.beta(sureness, 1, count).astype(np.float32),
            "length": words,
            "unknown_words": generator.binomial(words, unknown),
            "foreign": generator.random(count) < foreign,
        }
    )


def drift(validation, tonight):
    return measure_drift(Profile.of(validation), Profile.of(tonight))


def test_profiles_of_parts_add_up_to_the_whole_and_survive_json():
    table = classified(500, 0)
    merged = Profile.of(table[:123]) + Profile.of(table[123:]) + Profile.of(table[:0])
    assert Profile.from_json(json.loads(json.dumps(merged.to_json()))).to_json() == Profile.of(table).to_json()


@pytest.mark.parametrize(("validation", "tonight", "labels"), [(60, 60, 8), (300, 50, 50), (100, 20_000, 200)])
def test_sampling_noise_raises_no_alert(validation, tonight, labels):
    nights = [
        drift(classified(validation, seed, labels=labels), classified(tonight, 100 + seed, labels=labels))
        for seed in range(15)
    ]
    assert all(night.signals and not night.alert for night in nights)


def test_a_small_change_raises_no_alert_however_significant():
    found = drift(classified(50_000, 0), classified(50_000, 1, length=90))
    assert any(signal.significant for signal in found.signals)
    assert not found.alert


@pytest.mark.parametrize(
    ("change", "name", "says"),
    [
        ({"skew": 3.0}, "labels", 'labelled "0"'),
        ({"sureness": 2.0}, "confidence", "confidence under"),
        ({"length": 25}, "length", "fewer than"),
        ({"unknown": 0.2}, "unknown_words", "are unknown"),
        ({"length": 300}, "length", "words or more"),
        ({"foreign": 0.13}, "foreign", "like none of the classes"),
    ],
)
def test_the_alert_names_what_moved(change, name, says):
    found = drift(classified(300, 0), classified(1000, 1, **change))
    moved = max(found.signals, key=lambda signal: signal.shift)
    assert found.alert and moved.name == name and says in moved.change


def test_a_change_is_told_in_a_plain_sentence():
    before, now = classified(200, 0, foreign=0), classified(200, 0, foreign=1)
    assert (
        drift(before, now).signals[-1].change
        == "100% of the texts look like none of the classes, against 0% in validation."
    )
    assert not drift(now, before).alert


def test_a_model_that_cannot_tell_foreign_texts_has_no_share_and_no_signal():
    table = classified(200, 0).drop_columns("foreign")
    blind = table.append_column("foreign", pa.nulls(200, pa.bool_()))
    assert Profile.of(blind).foreign_share is None
    assert "foreign" not in [signal.name for signal in drift(table, classified(200, 1, foreign=1)).signals]


def test_a_handful_of_documents_is_not_judged():
    found = drift(classified(300, 0), classified(10, 1, unknown=1.0))
    assert not found.alert and not found.signals
