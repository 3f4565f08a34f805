"""A promoted model's `report.html`, which was written before the model was compared with the live one."""

import re
from collections.abc import Sequence

from docsieve.classifier.manifest import Manifest
from docsieve.evaluation.comparison import Comparison
from docsieve.evaluation.metrics import Metrics
from docsieve.report.page import render

_CHANGED = re.compile(rb'<p id="changed">.*?</p>', re.DOTALL)
_FELL = re.compile(rb'<li id="fell">.*?</li>')


def with_promotion(
    page: bytes, new: Manifest, replaced: Manifest, ours: Metrics, comparison: Comparison, collapsed: Sequence[str]
) -> bytes:
    """The page, with this comparison in the place of what it said of the last model in its own folder."""
    paragraph = render(
        "promotion.html", new=new, replaced=replaced, ours=ours, comparison=comparison, collapsed=collapsed
    )
    return _CHANGED.sub(lambda _: paragraph.encode(), _FELL.sub(b"", page))
