import hashlib
import shlex
from argparse import ArgumentParser
from dataclasses import replace
from unittest.mock import Mock

import pytest

import toy
from docsieve.classifier.manifest import read_manifest
from docsieve.cli import main
from docsieve.commands import train as command
from docsieve.config.loading import resolve
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.shards import Input
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.local import LocalEngine
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.workflows.provenance import describe_training


@pytest.fixture(scope="module")
def read(corpus, cache):
    return read_corpus(LocalEngine(), Cache.at(str(cache)), TrainingData((Location.of(corpus),)), resolve())


def test_a_training_records_its_data_its_software_and_the_model_before_it(read, corpus, model):
    nights = [Input("unlabelled", f"s3://bucket/nights/{day}.csv", str(day), 5) for day in range(10, 30)]
    data, out = TrainingData((Location.of(corpus),)), Location.of(model)
    found = describe_training(data, replace(read, inputs=(*read.inputs, *nights)), out, resolve())
    train, test, unlabelled = found.inputs
    sha256 = hashlib.sha256((corpus / "train.parquet").read_bytes()).hexdigest()
    assert (train, test.rows) == (Input("train", str(corpus / "train.parquet"), sha256[:32], 300), 90)
    assert (unlabelled.source, unlabelled.rows) == ("s3://bucket/nights/", 100)
    assert (found.rows["train"] + found.rows["validation"], found.rows["test"]) == (300, 90)
    assert found.previous == read_manifest(out).model_id
    assert found.software["python"].startswith("3.") and found.software["torch"]


def test_the_recorded_command_repeats_the_training(read, corpus, encoder, tmp_path, monkeypatch):
    one, other = Location.of(corpus / "train.parquet"), Location.of(corpus / "test.parquet")
    data, out = TrainingData((one, other), (other, one), one, other), Location.of(tmp_path / "it's here")
    changes = {"data__text_columns": ["a, b", "-c"], "data__label_separator": " ", "finetune__window": None}
    settings = toy.settings(encoder, preset="fast", seed=3, finetune__enabled=True, **changes)
    monkeypatch.setattr("docsieve.workflows.train.train", train := Mock(side_effect=KeyboardInterrupt))
    command.add_arguments(parser := ArgumentParser())
    with pytest.raises(KeyboardInterrupt):
        command.run(parser.parse_args(shlex.split(describe_training(data, read, out, settings).command)[2:]))
    assert train.call_args.args[:3] == (data, out, settings)


def test_no_credentials_are_recorded(read, corpus, tmp_path):
    settings = resolve({"words.vectors": "s3://KEY:SECRET@bucket/glove.txt?session_token=SECRET"})
    recorded = describe_training(TrainingData((Location.of(corpus),)), read, Location.of(tmp_path), settings).to_bytes()
    assert b"s3://bucket/glove.txt" in recorded
    assert b"SECRET" not in recorded


def test_a_second_file_of_corrections_is_not_dropped_in_silence(corpus, tmp_path, capsys):
    assert main(["train", str(corpus), "--out", str(tmp_path), "--corrections=a.csv", "--corrections=b.csv"]) == 2
    assert "--corrections is given 2 times" in capsys.readouterr().err
