"""The pages, in a real browser."""

import shutil
from dataclasses import asdict

import pytest
from playwright.sync_api import sync_playwright

import pages
from docsieve.report.run_page import render_run_page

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


def opened(browser, folder):
    """Having checked that it fetches nothing, logs nothing, and fits a laptop's screen and a phone's."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto((folder / "report.html").as_uri())
    assert events == [page.url]
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


@pytest.mark.slow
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
    assert "refund" in page.locator(".classes tr", has_text="billing").inner_text()
    assert "0.3 (default)" in page.locator("#budgets").inner_text()
    assert page.locator(".scatter .dots").count() == 3 and page.locator(".scatter").bounding_box()["width"] > 500


@pytest.mark.parametrize("classes", [2, 150])
def test_any_number_of_hostile_labels_stays_text(classes, browser, tmp_path):
    labels = [*HOSTILE, *map(str, range(150))][:classes]
    result, plot = pages.many_classes(labels)
    (tmp_path / "report.html").write_text(pages.model_page(result, pages.result({(HOSTILE[-1], "x"): 9}, "a"), plot))
    page = opened(browser, tmp_path)
    assert page.title().startswith("docsieve model") and page.locator("script, img").count() == 0
    assert sorted(page.locator(".classes td.label").all_text_contents()) == sorted(labels)
    assert page.locator(".classes td.label:visible").count() == min(classes, 15)
    assert page.locator(".scatter .dots").count() == min(classes, 100)
    assert page.locator(".matrix g").count() >= min(classes, 40)


def test_a_nights_page_draws_the_trend_and_keeps_labels_as_text(browser, tmp_path):
    labels = [*HOSTILE, *map(str, range(145))]
    earlier = [asdict(pages.summary(day, dict.fromkeys(labels, day))) for day in range(1, 30)]
    tonight = pages.summary(30, dict.fromkeys(labels, 30) | {HOSTILE[-1]: 2000})
    (tmp_path / "report.html").write_text(render_run_page(tonight, earlier, asdict(pages.many_classes(labels)[0])))
    page = opened(browser, tmp_path)
    assert page.locator("script, img").count() == 0 and HOSTILE[-1] in page.locator("#changed").inner_text()
    assert page.locator("figure", has_text="Rows").first.locator("circle").count() == 30


def test_a_sweeps_page_draws_heat_maps_and_curves_with_error_bars(browser, tmp_path):
    (tmp_path / "report.html").write_text(pages.sweep_page(HOSTILE[0]))
    page = opened(browser, tmp_path)
    found = [page.locator(selector).count() for selector in ("script", ".heat td", "polyline", ".error")]
    assert found == [0, 2 * 6, 2 * 2, 2 * 6]  # For validation and for test.
