import html

import pyarrow as pa
import pytest

from docsieve.corpus.cleaning import without_markup

PLAIN = 'My café card was charged twice & I want 3 < 4 "refunds" <today>'
MAIL = """<!DOCTYPE html>
<html xmlns:o="urn:office"><head><meta charset="utf-8"><title>Mail</title><style>p > a {{ color: red }}</style>
<script>if (a<b) track("</p>")</script><!--[if mso]><xml>96</xml><![endif]--></head>
<body><table><tr><td><p class="MsoNormal">{}<o:p>&nbsp;</o:p></p></td></tr></table><img src="pixel.gif"></body></html>
"""


def clean(text):
    return without_markup(pa.array([text]))[0].as_py()


@pytest.mark.parametrize(
    ("markup", "plain"),
    [
        (MAIL.format(html.escape(PLAIN)), PLAIN),
        ("Re: fees\n\n" + MAIL.format("Why?"), "Re: fees\n\nWhy?"),
        ("From: A <a@example.com>\nTo: B\n\n<p>Why?</p>", "From: A <a@example.com>\nTo: B\n\nWhy?"),
        ('\ufeff <DIV dir="ltr"><b>R</b>efund<br>me</DIV><ul><li>now<li>please</ul>', "Refund\nme\nnow\nplease"),
        ('<div style="display:none">View online</div><p>Caf&eacute; &#8364;5</p>', "Café €5"),
        ("<html><body>Refund</body></html>\nSent from my phone", "Refund\nSent from my phone"),
        ("<html hidden><body><p>Cut short <a href=", "Cut short"),
        ("A fine film.<br /><br />See it.", "A fine film.\nSee it."),
    ],
)
def test_html_gives_its_visible_text(markup, plain):
    assert clean(markup) == plain
    assert clean(plain) == plain


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "if a<b and c>d  then &amp; <3",
        "<alice@example.com> wrote to <bob@example.com>",
        "<div>Hello</div> does not render",
        "<html> is missing from my page",
        "Why is this not centred? <div>Hello</div>",
        "This page is blank:\n<html><body><p>Hello</p></body></html>",
        "It fails\n```html\n<p>Hello</p>\n```",
        "```\n<p>Hello</p>",
        "Use <br> for a new line, and List<String> for names",
        "<project><version>2</version></project>",
        '<html><body><img src="scan.png"></body></html>',
    ],
)
def test_plain_text_code_samples_and_pages_without_text_stay_whole(text):
    assert clean(text) == text


def test_each_row_of_a_slice_keeps_its_place():
    texts = pa.array(["<p>a</p>", "<p>b</p>", "", None, "c < d", "<p>é</p>", "f", "<p>g</p>"], pa.large_string())
    assert without_markup(texts[1:-1]).to_pylist() == ["b", "", None, "c < d", "é", "f"]
    assert without_markup(texts[:0]).to_pylist() == []


@pytest.mark.parametrize("opening", ["<div>" * 20_000, '<p a="<">' * 20_000, "<p < " + "a " * 50_000 + ">"], ids=len)
def test_huge_markup_gives_its_text_too(opening):
    assert clean(MAIL.format(f"{opening}<b>R</b>efund &amp; more")) == "Refund & more"


def test_accents_are_composed_with_or_without_markup():
    texts = pa.array(["skipped", "cafe\u0301", None, "<p>cafe&#x301;</p>", "\u1112\u1161\u11ab", "x²"])[1:]
    assert without_markup(texts).to_pylist() == ["café", None, "café", "한", "x²"]
