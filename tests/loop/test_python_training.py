import json
import logging
import os
import pkgutil
import random
import signal
import sys
import warnings
from contextlib import ExitStack

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import docsieve
import toy
from docsieve import Classifier, DocsieveError
from docsieve.api.frames import FrameStore
from docsieve.api.keywords import Keywords
from docsieve.cli import main
from docsieve.config.reading import ReadSettings
from docsieve.corpus.layout import training_files
from docsieve.corpus.listing import find_files
from docsieve.corpus.reader import read_part, split_file

ROWS = toy.rows(40, seed=3)
NAMES = sorted(toy.TOPICS, reverse=True)


def numbered(rows):
    """A Hugging Face data set whose labels are a ClassLabel's numbers."""
    made = datasets.Dataset.from_list([row | {"label": NAMES.index(row["label"])} for row in rows])
    return made.cast_column("label", datasets.ClassLabel(names=NAMES))


def read(place):
    """The rows as the workflows see them."""
    parts = [part for file in find_files([place]) for part in split_file(file, ReadSettings(), 1 << 20)]
    batches = [batch.documents for part in parts for batch in read_part(part, ReadSettings(), labelled=True)]
    return pa.concat_tables(batches).select(["id", "text", "label"]).to_pylist()


@pytest.fixture
def frames(tmp_path):
    with ExitStack() as stack:
        yield FrameStore(stack, str(tmp_path), ReadSettings())


FORMS = {
    "pandas": pd.DataFrame,
    "pandas, ids in the index": lambda rows: pd.DataFrame(rows).set_index("id").astype({"label": "category"}),
    "pandas, a column of objects": lambda rows: (
        pd.DataFrame(rows).assign(x=object(), y=[{}] * len(rows), z=1j).rename(columns={"x": 5})
    ),
    "polars": lambda rows: pl.DataFrame(rows).with_columns(pl.col("label").cast(pl.Categorical)),
    "lazy polars": pl.LazyFrame,
    "arrow": pa.Table.from_pylist,
    "arrow from polars": lambda rows: pa.table(pl.DataFrame(rows)),
    "columns": lambda rows: pa.Table.from_pylist(rows).to_pydict(),
    "data set": numbered,
    "selection from a data set": lambda rows: numbered(rows[::-1] + rows).select(range(len(rows) - 1, -1, -1)),
    "streamed data set": lambda rows: numbered(rows).to_iterable_dataset(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_frame_gives_the_same_rows(form, frames):
    assert read(frames.locate(FORMS[form](ROWS), "data")) == ROWS


def test_mixed_and_missing_values_are_read_as_a_file_would_have_them(frames):
    frame = pd.DataFrame({"text": ["a \ud83d", 7, "nan", None], "label": [1, "b", np.nan, "b"]}, dtype=object)
    found = [(row["text"], row["label"] or None) for row in read(frames.locate(frame, "data"))]
    assert found == [("a ?", "1"), ("7", "b"), ("nan", None)]


def test_a_dataset_dict_keeps_its_splits_and_its_names_stay_in_the_folder(frames):
    splits = {"train": numbered(ROWS[:30]), "../test": numbered(ROWS[30:]), "unsupervised": numbered(ROWS)}
    found = training_files(place := frames.locate(datasets.DatasetDict(splits), "data"))
    assert {split: read(files[0].location) for split, files in found.items()} == {"train": ROWS[:30], "test": ROWS[30:]}
    assert found["test"][0].location.parent == place


def test_keywords_are_the_flags_and_later_layers_win(tmp_path):
    (config := tmp_path / "settings.yaml").write_text("seed: 1\nsplit: {test: 0.3, validation: 0.2}\n")
    given = {"config": config, "seed": 2, "encoder": tmp_path, "text_column": "body", "preset": None, "engine": "local"}
    keywords = Keywords(given | {"set": ["split.test=0.25"], "finetune": {"epochs": 3}})
    assert keywords.run_options().engine == "local"
    found = keywords.settings()
    assert (found.seed, found.split.test, found.split.validation, found.finetune.epochs) == (2, 0.25, 0.2, 3)
    assert (found.encoder.name, found.data.text_columns) == (str(tmp_path), ("body",))


@pytest.mark.parametrize(
    ("data", "keywords", "cause"),
    [
        (pd.DataFrame(ROWS).rename(columns={"text": "body"}), {}, r'(?s)No column "text" in `data.*body.*text_column'),
        (pd.DataFrame(ROWS), {"sed": 1}, 'no setting "sed". Did you mean seed'),
        (pd.DataFrame(ROWS), {"unlabelled": ["my parcel is late"]}, "pass them as a column"),
        (pd.DataFrame(ROWS)[:0], {}, None),
        ({"text": ["a", "b"], "label": ["x"]}, {}, "cannot be read as a table"),
        (ROWS, {}, "list of rows"),
        ([], {}, "empty"),
        (None, {}, "empty"),
        (5, {}, "is a int"),
    ],
)
def test_a_mistake_raises_its_cause_and_leaves_nothing(data, keywords, cause, encoder, tmp_path):
    with pytest.raises(DocsieveError, match=cause):
        docsieve.train(data, tmp_path / "model", encoder=encoder, cache_dir=tmp_path / "cache", **keywords)
    assert not (tmp_path / "model").exists()
    assert not list(tmp_path.glob("cache/frames-*"))


def test_no_submodule_can_take_the_place_of_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(docsieve.__path__)} & set(docsieve.__all__)


@pytest.mark.slow
def test_a_frame_trains_the_model_that_its_file_does_and_the_process_is_as_it_was(
    model, encoder, cache, tmp_path, caplog
):
    def state():
        loggers = map(logging.getLogger, ["", "docsieve", "transformers", "huggingface_hub"])
        return (
            [(logger.level, logger.handlers[:], logger.propagate) for logger in loggers],
            [signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT), sys.excepthook, warnings.filters[:]],
            [random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()],
            dict(os.environ),
        )

    logging.getLogger("docsieve").setLevel(logging.NOTSET)
    before = state()
    splits = {"train": pl.DataFrame(toy.rows(300)), "test": pd.DataFrame(toy.rows(90, seed=1))}
    settings = toy.settings(encoder).model_dump(exclude_unset=True)
    trained = docsieve.train(splits, tmp_path / "model", cache_dir=cache, engine="local", set=settings)
    assert state() == before
    assert "texts, in 3 classes" in caplog.text
    assert trained.manifest.model_id == Classifier.load(model).manifest.model_id
    assert not list(cache.glob("frames-*"))
    assert json.loads((tmp_path / "model/provenance.json").read_text())["command"].startswith("docsieve train '<data>'")


@pytest.mark.slow
def test_corrections_a_label_map_and_unlabelled_texts_may_all_be_in_memory(encoder, cache, tmp_path):
    rows = toy.rows(60, seed=6)
    trained = docsieve.train(
        numbered(rows),
        tmp_path / "model",
        unlabelled=pd.Series([row["text"] for row in toy.rows(25, seed=7)]),
        corrections=pl.DataFrame([{"id": row["id"], "label": "spam"} for row in rows[:10]]),
        label_map={"login": "accounts"},
        cache_dir=cache,
        engine="local",
        set=toy.settings(encoder, finetune__enabled=False, gnn__epochs=2).model_dump(exclude_unset=True),
    )
    assert trained.labels == ("accounts", "billing", "shipping", "spam")
    origin = json.loads((tmp_path / "model/provenance.json").read_text())
    assert (origin["rows"]["unlabelled"], origin["relabelled"]["corrections"]) == (25, 10)
    assert {one["source"] for one in origin["inputs"]} == {"<data>", "<unlabelled>", "<corrections>", "<label_map>"}


def test_evaluate_gives_the_scores_of_the_command(model, corpus, tmp_path, capsys):
    assert main(["evaluate", str(model), str(corpus), "--json"]) == 0
    expected = json.loads(capsys.readouterr().out)
    classifier, rows = Classifier.load(model), toy.rows(90, seed=1)
    renamed = pd.DataFrame(rows).rename(columns={"text": "body"})
    for data, keywords in ((corpus, {}), (numbered(rows), {}), (renamed, {"text_column": "body"})):
        scores = classifier.evaluate(data, cache_dir=tmp_path, **keywords)
        assert (scores.texts, scores.macro_f1) == (expected["texts"], expected["macro_f1"])
    assert not list(tmp_path.rglob("*.parquet"))
    with pytest.raises(DocsieveError, match='no keyword "text_colum"'):
        classifier.evaluate(renamed, text_colum="body")
