"""The tables of docs/results.md: every model's test accuracy beside the baselines, and how far to trust the default.

    python benchmarks/accuracy.py data/* --out out/accuracy [--models DIR] [--word-vectors FILE] [--only NAME...]

The encoder is fine-tuned once for each corpus, and the seeds are the graph network's. Each figure is stored in --out
as it is measured, so a stopped run goes on where it was. --again measures anew, with what the stage cache still holds.
The default models are kept for the other benchmarks. "paper" needs NLTK's English stop words.
"""

import argparse
import html
import json
import logging
import random
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from docsieve import Classifier, DocsieveError
from docsieve.cascade.selection import best_model
from docsieve.cascade.trained_model import refit_ngrams
from docsieve.config.loading import resolve
from docsieve.config.presets import PRESETS
from docsieve.config.run import RunOptions
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.local import LocalEngine
from docsieve.evaluation.metrics import ScoredPredictions, wilson
from docsieve.evaluation.model_scores import scores_on_test
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.training.run import Run
from docsieve.workflows.train import train
from stage_times import stage_times

PRECISION = 0.95
EXPLAINED_TEXTS = 300
MAIL = (
    '<!DOCTYPE html><html><head><meta charset="utf-8"><title>Message</title><style>p {{ margin: 0 }}</style></head>'
    '<body><table width="600"><tr><td><p style="font-family: Arial">{}&nbsp;</p></td></tr></table></body></html>'
)
VARIANTS = {
    "paper": {key: PRESETS["paper"][key] for key in ("words", "graph", "gnn", "evidence")},
    "pasig": {"model": "pasig"},
    "pasig-s": {"model": "pasig-s"},
    "iigat": {"model": "iigat"},
    "iigat-static": {"model": "iigat"},
    "pasig-no-graph": {"model": "pasig", "graph.enabled": False},
    "pasig-s-no-graph": {"model": "pasig-s", "graph.enabled": False},
    "fast": {"preset": "fast"},
    "best": {"preset": "best"},
}
# BertGCN or RoBERTaGCN, whichever is higher (Lin et al. 2021), then the IIGAT paper and the PaSIG paper.
PUBLISHED = {
    "20ng": ("89.5", "", "93.22"),
    "r8": ("98.2", "98.29", "98.78"),
    "r52": ("96.6", "95.88", "98.05"),
    "ohsumed": ("72.8", "71.56", "80.94"),
    "mr": ("89.7", "80.56", "86.90"),
}


def split(folder, name):
    table = pq.read_table(folder / f"{name}.parquet").to_pydict()
    return table["text"], table["label"]


def baseline(folder):
    """Trained on the whole training file. With one label per text, micro-F1 is accuracy."""
    (texts, labels), (unseen, truth), svm = split(folder, "train"), split(folder, "test"), LinearSVC()
    if isinstance(labels[0], list):
        binary = MultiLabelBinarizer().fit(labels + truth)
        labels, truth, svm = binary.transform(labels), binary.transform(truth), OneVsRestClassifier(svm)
    predicted = make_pipeline(TfidfVectorizer(sublinear_tf=True), svm).fit(texts, labels).predict(unseen)
    return {"exact": {"micro_f1": f1_score(truth, predicted, average="micro")}}


def variant(folder, changes):
    """The test scores of the whole model and of its parts."""
    settings, cache, engine = resolve(changes), Cache.at(None), LocalEngine()
    corpus = read_corpus(engine, cache, TrainingData((Location.of(folder),)), settings)
    model, _ = best_model(Run(engine, cache, settings, corpus))
    scores = scores_on_test(model, refit_ngrams(model.parts))
    return {name: {"micro_f1": found.micro_f1, "macro_f1": found.macro_f1} for name, found in scores.items()}


def default(folder, model):
    with stage_times() as seconds:
        result = train(TrainingData((Location.of(folder),)), Location.of(model), resolve(), RunOptions(engine="local"))
    parts = {name: asdict(part) for name, part in result.parts.items()}
    return {"default": parts["exact"], **parts, "choice": asdict(result.encoder), "seconds": seconds}


def in_markup(folder, model):
    """The share of the test texts whose label changes when they come as an e-mail's HTML."""
    texts, classifier = split(folder, "test")[0], Classifier.load(model)
    mails = [MAIL.format(html.escape(text)) for text in texts]
    plain, wrapped = (classifier.classify(pa.array(own))["label"].to_pylist() for own in (texts, mails))
    return {"changed": np.mean([one != other for one, other in zip(plain, wrapped, strict=True)])}


def abstaining(folder, model):
    texts, labels = split(folder, "test")
    try:
        classifier = Classifier.load(model, precision=PRECISION)
    except DocsieveError as error:
        return {"refused": str(error)}
    answers = classifier.classify(pa.array(texts))
    right = ScoredPredictions(
        [own if isinstance(own, list) else [own] for own in labels], answers, classifier.labels
    ).right
    answered = right[~answers["abstained"].to_numpy()]
    surest = right[np.argsort(-answers["certainty"].to_numpy())].cumsum() / np.arange(1, len(texts) + 1)
    return {
        "precision": answered.mean(),
        "interval": wilson(answered.mean(), len(answered)),
        "coverage": len(answered) / len(texts),
        "best": np.max(np.flatnonzero(surest >= PRECISION) + 1, initial=0) / len(texts),
    }


def explaining(folder, model):
    """How far the first label's probability falls without the given words, and without as many random ones."""
    draw, classifier = random.Random(0), Classifier.load(model, explain=True)
    lists = [re.findall(r"\w+", text.lower()) for text in draw.sample(split(folder, "test")[0], EXPLAINED_TEXTS)]
    answers = classifier.predict(map(" ".join, lists))
    columns = [classifier.labels.index(np.ravel(answer.label)[0]) for answer in answers]
    before = np.array([np.ravel(answer.confidence)[0] for answer in answers])

    def drop(removed):
        left = (
            " ".join(word for word in words if word not in own) or "."
            for words, own in zip(lists, removed, strict=True)
        )
        return np.mean(before - classifier.probabilities(left)[range(len(lists)), columns])

    others = [
        draw.sample(sorted(set(words)), min(len(answer.words), len(set(words))))
        for words, answer in zip(lists, answers, strict=True)
    ]
    return {"given": drop([answer.words for answer in answers]), "random": drop(others)}


def measure(folder, out, args):
    model = args.models / folder.name if args.models else out / "model"
    steps = {"baseline-0": lambda: baseline(folder), "default-0": lambda: default(folder, model)}
    steps |= {"abstaining-0": lambda: abstaining(folder, model), "explaining-0": lambda: explaining(folder, model)}
    steps["markup-0"] = lambda: in_markup(folder, model)
    for name, changes in VARIANTS.items():
        if name == "iigat-static":
            changes = changes | {"words.vectors": args.word_vectors}
        for seed in range(args.seeds if name != "iigat-static" or args.word_vectors else 0):
            own = changes | {"seed": seed, "encoder.seed": 0}
            steps[f"{name}-{seed}"] = lambda own=own: variant(folder, own)
    out.mkdir(parents=True, exist_ok=True)
    for step, work in steps.items():
        name, file = step.rpartition("-")[0], out / f"{step}.json"
        if (name in args.only if args.only is not None else name != "best") and (args.again or not file.exists()):
            logging.getLogger("docsieve").info("== %s: %s", folder.name, step)
            Location.of(file).write_json(work())


def stored(out, name):
    return [json.loads(file.read_text()) for file in sorted(out.glob(f"{name}-[0-9]*.json"))]


def cell(out, name, part="exact", key="micro_f1"):
    """The mean, and the number of seeds if there are several."""
    values = [100 * found[part][key] for found in stored(out, name) if part in found]
    return "" if not values else f"{np.mean(values):.2f}" + f" ({len(values)})" * (len(values) > 1)


def trust_cells(out):
    (parts,), (abstained,), (dropped,) = (stored(out, name) or [{}] for name in ("default", "abstaining", "explaining"))
    cells = [f"{parts[name]['calibration_error']:.3f}" if name in parts else "" for name in ("exact", "default")]
    if "precision" in abstained:
        cells += ["{:.1%} ({:.1%} to {:.1%})".format(abstained["precision"], *abstained["interval"])]
        cells += [f"{abstained[key]:.0%}" for key in ("coverage", "best")]
    else:
        cells += ["refused" if abstained else "", "", ""]
    return [*cells, *(f"{dropped[key]:.2f}" for key in dropped)]


def choice_cells(out):
    if not (found := stored(out, "default")):
        return [""] * 5
    choice, seconds = found[0]["choice"], found[0]["seconds"]
    times = [sum(seconds.values()), *(seconds.get(stage, 0) for stage in ("encoder-probe", "fine-tuning"))]
    return [choice["name"].rpartition("/")[2], choice["reading"], *(f"{time:.0f}" for time in times)]


TABLES = {
    "Default | Exact | Macro-F1 | Encoder alone | N-grams alone | TF-IDF + SVM | BertGCN | PaSIG paper": lambda out: [
        *(cell(out, "default", part) for part in ("default", "exact")),
        cell(out, "default", key="macro_f1"),
        *(cell(out, "default", part) for part in ("encoder", "words")),
        cell(out, "baseline"),
        *PUBLISHED.get(out.name, [""] * 3)[::2],
    ],
    "Encoder | Reads | Training, CPU s | Of it choosing | Of it fine-tuning": choice_cells,
    "Error, exact | Error, default | Precision | Coverage | Best coverage | Given words | Random words": trust_cells,
    "Labels changed by HTML": lambda out: [f"{found['changed']:.2%}" for found in stored(out, "markup")] or [""],
    " | ".join(VARIANTS) + " | IIGAT paper": lambda out: [
        *(cell(out, name) for name in VARIANTS),
        PUBLISHED.get(out.name, [""] * 3)[1],
    ],
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path, help="folders with train.parquet and test.parquet")
    parser.add_argument("--out", type=Path, default=Path("out/accuracy"))
    parser.add_argument("--models", type=Path, help="where each corpus's default model goes; default: under --out")
    parser.add_argument("--again", action="store_true", help="replace the figures that are stored")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--word-vectors", help="for IIGAT with static vectors")
    steps = ["baseline", "default", "abstaining", "explaining", "markup", *VARIANTS]
    parser.add_argument("--only", nargs="*", choices=steps, help="default: all but best, which is for a GPU")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("docsieve").setLevel(logging.INFO)
    folders = [folder for folder in args.data if (folder / "train.parquet").exists()]
    for folder in folders:
        measure(folder, args.out / folder.name, args)
    print("Test accuracy, or micro-F1 with several labels, in %. One seed, unless a number of them is in brackets.")
    for heading, cells in TABLES.items():
        print(f"\n| Corpus | {heading} |\n|" + "---|" * (heading.count("|") + 2))
        for folder in folders:
            print("|", " | ".join([folder.name, *cells(args.out / folder.name)]), "|")
