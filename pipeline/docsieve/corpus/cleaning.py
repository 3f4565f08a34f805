"""Taking the text out of HTML and composing its accents, in the same way for training and for classifying."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.corpus import arrays

_BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|footer|form|h[1-6]|header"
    "|hr|html|li|main|nav|ol|option|p|pre|section|table|tbody|td|tfoot|th|thead|tr|ul"
)
_OTHERS = "a|b|code|em|font|head|i|img|link|meta|o:p|script|small|span|strong|style|title|u"
_TAG = rf"(?:</?(?:{_BLOCKS}|{_OTHERS})(?:[\s/][^<>]*)?>|<!--.*?-->)"
_BREAK = r"<br\s*/?>"

# What may stand before the markup: a mail's headers, or a subject from another column. A colon announces a sample.
_HEADING = re.compile(r"(?:(?:[\w-]+:[ \t][^\n]*\n)+|[^\n`]*[^\s`:][ \t\r]*\n)\s*")
_PAGE = r"(?:<\?xml[^<>]*>\s*)?<(?:!doctype\s+html|html|head|body)(?:\s[^<>]*)?>"
_MARKUP = "|".join(
    [
        rf"{_PAGE}(?:\s*<.*|.*</(?:body|html)>.*)",  # It may be cut short, or have a footer after its end.
        rf"{_TAG}.*{_TAG}\s*",
        rf"[^<`]+{_BREAK}\s*{_BREAK}(?:[^<`]|{_BREAK})*",  # Paragraphs from a web form.
    ]
)
_BARE = rf"(?is)^[\s\x{{feff}}]*(?:{_MARKUP})$"
_HEADED = rf"(?is)^(?:{_HEADING.pattern})(?:{_MARKUP})$"

_UNSEEN = 'script, style, title, template, body :is([hidden], [style*="display:none"], [style*="display: none"])'
_BLOCK_START = re.compile(rf"(?=</?(?:{_BLOCKS})[\s/>])", re.IGNORECASE)
_ANY_TAG = re.compile(r"(?:(</?(?:script|style|title))\b|</?[a-z])(?:[^<>]|<(?!/?[a-z]))*+", re.IGNORECASE)
_MOST_TAGS, _MOST_CHARACTERS = 1000, 32_000
_COMBINING = r"[\pM\x{1161}-\x{11c2}]"  # Marks, and the vowels and final consonants of decomposed Korean.
_FIRST_COMBINING_BYTE = "\u0300".encode()[0]


def without_markup(texts: pa.Array) -> pa.Array:
    """`texts`, as large strings with composed accents, and with the visible text in place of each one that is HTML.

    A text is HTML if it is a page, or begins and ends with a tag, with or without a subject line above. Any other
    stays as it is, whatever tags or code it quotes, and so does HTML in which no text is visible.
    """
    return _composed(_without_html(texts.cast(pa.large_string())))


def _composed(texts: pa.Array) -> pa.Array:
    """Few texts have a combining mark, and finding those costs much less than normalising all."""
    if _content(texts)[0].max(initial=0) < _FIRST_COMBINING_BYTE:
        return texts
    marked = pc.match_substring_regex(texts, _COMBINING)
    if not marked.true_count:
        return texts
    composed = [unicodedata.normalize("NFC", text) for text in texts.filter(marked).to_pylist()]
    return pc.replace_with_mask(texts, marked, arrays.strings(composed))


def _without_html(texts: pa.Array) -> pa.Array:
    if not len(rows := _rows_with_bracket(texts)):
        return texts
    found = texts.take(rows)
    bare, headed = (np.asarray(pc.match_substring_regex(found, regex).fill_null(False)) for regex in (_BARE, _HEADED))
    if not (is_html := bare | headed).any():
        return texts
    plain = []
    for text, is_bare in zip(found.filter(is_html).to_pylist(), bare[is_html], strict=True):
        heading = "" if is_bare or not (match := _HEADING.match(text)) else match[0]
        plain.append(heading + _visible_text(text.removeprefix(heading).removeprefix("\ufeff")) or text)
    mask = np.zeros(len(texts), bool)
    mask[rows[is_html]] = True
    return pc.replace_with_mask(texts, pa.array(mask), pa.array(plain, pa.large_string()))


def _rows_with_bracket(texts: pa.Array) -> np.ndarray:
    """One scan of the array's bytes, which is many times as fast as a search in each string."""
    content, starts = _content(texts)
    brackets = np.flatnonzero(content == ord("<"))
    return np.flatnonzero(np.diff(np.searchsorted(brackets, starts))) if len(brackets) else brackets


def _content(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The texts' bytes end to end, and the offsets of the texts in them."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    starts = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    return np.frombuffer(data, np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def _visible_text(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    html = _BLOCK_START.sub("\n", html)
    if len(html) > _MOST_CHARACTERS or html.count("<") > _MOST_TAGS:
        # Parsing is quadratic in the depth, and in a tag's attributes. A bare `wbr` can have neither.
        html = _ANY_TAG.sub(lambda tag: tag[1] or "<wbr ", html)
    page = LexborHTMLParser(html)
    for node in reversed(page.css(_UNSEEN)):
        node.decompose()
    lines = (" ".join(line.split()) for line in page.text().splitlines())
    return "\n".join(filter(None, lines))
