import numpy as np
import pyarrow as pa
import pytest

import toy
from docsieve.corpus.shards import truth_matrix
from docsieve.encoder.finetune import FineTuning
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.store.location import Location


@pytest.mark.parametrize("several", [False, True])
def test_the_heads_know_the_classes_before_fine_tuning_has_taught_them(encoder, several, tmp_path):
    folder, rows, names = Location.of(encoder), toy.rows(90), sorted(toy.TOPICS)
    texts = [f"{toy.TOPICS[row['label']][0]} " * 25 + row["text"] for row in rows]
    tokens = TokenLists.of(Tokenizer(folder, 64).ids(pa.array(texts)))
    classes = np.array([names.index(row["label"]) for row in rows])
    labels, seen, unseen = truth_matrix(classes, 3) if several else classes, np.arange(60), np.arange(60, 90)
    settings = toy.settings(encoder, finetune__epochs=1, finetune__batch_size=60)  # One step.
    splits = [(tokens.take(own), labels[own]) for own in (seen, unseen)]
    FineTuning(Encoder(folder), settings, 3, *splits).run(Location.of(tmp_path), lambda done, total: None)
    (epoch,) = (Location.of(tmp_path) / "history.json").read_json()["epochs"]
    assert epoch["accuracy"] > 0.9
    assert epoch["loss"] < 0.5
