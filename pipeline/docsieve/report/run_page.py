"""The page for whoever is on call: one run of `docsieve classify`."""

from docsieve.nightly.drift import MIN_DOCUMENTS, MIN_SHIFT
from docsieve.nightly.summary import Summary
from docsieve.report.page import render


def render_run_page(summary: Summary) -> str:
    return render("run.html", summary=summary, min_documents=MIN_DOCUMENTS, min_shift=MIN_SHIFT)
