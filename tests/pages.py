"""The pages, from made-up answers and without training."""

import html
import random
import re
from collections import Counter
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import pyarrow as pa

from docsieve.cascade.exits import Cascade
from docsieve.config.settings import Settings
from docsieve.config.sweep import Point, load_sweep
from docsieve.engine.trials import Result
from docsieve.evaluation.metrics import ScoredPredictions
from docsieve.evaluation.training_result import Part, TrainingResult
from docsieve.nightly.drift import Drift, Signal
from docsieve.nightly.summary import Judged, Summary
from docsieve.report.model_page import render_model_page
from docsieve.report.sweep_page import render_sweep_page
from docsieve.report.tsne import Plot
from docsieve.sweeps.ranking import SCORES, Evaluation, Ranking


def result(confusion, model_id="b" * 16, **changes):
    """`confusion` gives the number of texts for each pair of a true and a predicted label. Mistakes are less sure."""
    truth, given = zip(*Counter(confusion).elements(), strict=True)
    certainty = np.where(np.array(truth) == np.array(given), 0.97, 0.6)
    answers = pa.table({"label": given, "confidence": certainty, "certainty": certainty})
    metrics = ScoredPredictions([[label] for label in truth], answers, sorted({*truth, *given})).metrics()
    made = TrainingResult(
        model_id=model_id,
        several_labels=False,
        rows={"train": 5000, "validation": 500, "test": len(truth)},
        left_out={},
        validation=metrics,
        test=metrics,
        accuracy_alone={},
        parts={"exact": Part.of(metrics, 1.0)},
        histories={},
        seconds=1,
    )
    return replace(made, **changes)


def model_page(result, previous=None, plot=None):
    return render_model_page(result, Settings(), plot, Cascade(), {}, previous=previous and asdict(previous))


def many_classes(labels):
    """A result and its plot."""
    draw = random.Random(0)
    confusion = Counter((label, label if draw.random() < 0.85 else draw.choice(labels)) for label in labels * 20)
    return result(confusion), Plot.of(np.random.default_rng(0).random((3 * len(labels), 2)), labels * 3)


def summary(day, labels, alert=False, **changes):
    rows = sum(labels.values())
    judged = Judged(rows, labels, {"0.5-0.6": rows // 5, "0.9-1.0": rows - rows // 5}, {}, 0.03)
    signal = Signal("length", 0.3 if alert else 0.01, alert, alert, "Texts are shorter.")
    made = Summary(
        run=f"202703{day:02}T020000Z-abcdef",
        model="b" * 16,
        engine="local",
        exit_status=0,
        problems=[],
        rows_in=rows,
        predicted=rows,
        abstained=0,
        rejected=0,
        files_done=1,
        files_skipped=0,
        files_failed=0,
        seconds=10,
        documents_per_second=rows / 10,
        failures=[],
        judged=judged,
        drift=Drift(alert, rows, [signal]),
    )
    return replace(made, **changes)


def sweep_page(data="toy"):
    spaces = [
        {"model": "pasig-s", "gnn.k1": [1, 4], "gnn.k2": [2, 8, 32]},
        {"gnn.depth": [1, 2, 3], "model": ["pasig", "pasig-s"]},
    ]
    sweep, draw = load_sweep({"data": {data: "."}, "space": spaces, "seeds": [0, 1], "study": True}), random.Random(0)

    def trial():
        return Result("finished", *({name: draw.uniform(0.8, 0.9) for name in SCORES} for _ in range(2)))

    points = [
        Point(number, dict(zip(space, values, strict=True)))
        for number, space in enumerate(sweep.spaces())
        for values in product(*space.values())
    ]
    evaluations = [Evaluation(point, {(data, seed): trial() for seed in (0, 1)}) for point in points]
    return render_sweep_page(sweep, evaluations, Ranking.of(sweep, evaluations))


def said(page, topic):
    """The plain text of one of the opening paragraphs."""
    inner = re.search(rf'<(p|ul) id="{topic}">(.*?)</\1>', page, re.DOTALL)[2]
    return " ".join(html.unescape(re.sub("<[^>]+>", "", inner)).split())
