"""The model's page, in a real browser."""

import random
import shutil

import pytest
from playwright.sync_api import sync_playwright

import toy

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
HOSTILE = [
    "<script>document.title = 'run'</script>",
    '"><img src=x onerror=alert(1)>',
    "$x^$",
    "退款",
    "a/very/" + "long" * 40,
]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


def opened(browser, model):
    """Having checked that it fetches nothing, logs nothing, and fits a laptop's screen and a phone's."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto((model / "report.html").as_uri())
    assert [event for event in events if not event.startswith("data:")] == [page.url]
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def test_the_page_shows_every_part_and_chart(browser, cascade_model):
    page = opened(browser, cascade_model)
    rows = [row.split("\t") for row in page.locator("#parts tr").all_inner_texts()[1:]]
    assert [row[0].split(" (")[0] for row in rows] == [
        "Words alone",
        "Encoder alone",
        "Network alone",
        "Full model",
        "Full model with shortcuts",
    ]
    assert all(" to " in row[2] and float(row[-1]) > 0 for row in rows)
    assert [caption.split(":")[0] for caption in page.locator("figcaption").all_inner_texts()] == [
        "Calibration",
        "Precision against coverage",
        "Speed against accuracy",
        "Fine-tuning",
        "Graph network",
    ]
    assert all(line.bounding_box()["width"] > 50 for line in page.locator("polyline").all())
    assert "refund" in page.locator("#classes tr", has_text="billing").inner_text()
    assert "0.3 (default)" in page.locator("#budgets").inner_text()
    assert page.locator("img").evaluate("image => image.naturalWidth") > 500


@pytest.mark.parametrize("classes", [2, 90])
def test_any_number_of_hostile_labels_stays_text(classes, browser, encoder, cache, tmp_path):
    labels, draw = [*HOSTILE, *map(str, range(90))][:classes], random.Random(0)

    def rows(each):
        return [
            {"text": f"w{number} {' '.join(draw.choices(toy.FILLER, k=4))}", "label": label}
            for number, label in enumerate(labels)
            for _ in range(each)
        ]

    data = toy.write_corpus(tmp_path / "data", train=rows(6), test=rows(3))
    toy.train(
        data, tmp_path / "model", encoder, cache, finetune__enabled=False, report__tsne=True, report__tsne_texts=30
    )
    page = opened(browser, tmp_path / "model")
    assert page.title().startswith("docsieve model")
    assert (page.locator("script").count(), page.locator("img").count()) == (0, 1)
    assert sorted(page.locator("#classes td.label").all_inner_texts()) == sorted(labels)
    assert page.locator(".matrix g").count() >= classes
