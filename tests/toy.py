"""A small corpus with a learnable signal, and a tiny real encoder for it."""

import random

import pyarrow as pa
import pyarrow.parquet as pq

from docsieve.config.loading import resolve
from docsieve.config.run import RunOptions
from docsieve.corpus.training_data import TrainingData
from docsieve.store.location import Location

TOPICS = {
    "billing": ["invoice", "refund", "charge", "payment", "receipt", "card", "price", "fee"],
    "login": ["password", "account", "locked", "reset", "username", "token", "session", "access"],
    "shipping": ["parcel", "courier", "delivery", "tracking", "address", "late", "box", "depot"],
}
FILLER = ["the", "my", "please", "help", "with", "is", "not", "a", "today", "again", "thanks", "we", "need", "it"]


def rows(count, seed=0):
    draw = random.Random(seed)
    made = []
    for number in range(count):
        label = draw.choice(sorted(TOPICS))
        words = draw.choices(TOPICS[label], k=draw.randint(2, 5)) + draw.choices(FILLER, k=draw.randint(3, 14))
        words += draw.choices(TOPICS[draw.choice(sorted(TOPICS))], k=1)
        draw.shuffle(words)
        made.append({"id": f"{seed}-{number}", "text": " ".join(words), "label": label})
    return made


def hard_rows(count, seed=0):
    """Texts of very different lengths, whose words only lean towards their topic."""
    draw, made = random.Random(seed), []
    every = [word for words in TOPICS.values() for word in words]
    for number in range(count):
        label, length = draw.choice(sorted(TOPICS)), draw.choice([3, 8, 20, 50])
        pools = draw.choices([TOPICS[label], every, FILLER], [2, 3, 4], k=length)
        made.append({"id": f"{seed}-{number}", "text": " ".join(map(draw.choice, pools)), "label": label})
    return made


def tagged_rows(count, seed=0):
    """Texts about one topic or two, with a list of labels."""
    made = rows(count, seed)
    for row, other in zip(made, rows(count, seed + 100), strict=True):
        labels = sorted({row["label"], other["label"]}) if len(row["text"]) % 2 else [row["label"]]
        draw = random.Random(row["id"])
        words = [word for label in labels for word in draw.sample(TOPICS[label], 3)] + draw.choices(FILLER, k=5)
        row |= {"text": " ".join(draw.sample(words, len(words))), "label": labels}
    return made


def write_corpus(folder, **splits):
    folder.mkdir(parents=True, exist_ok=True)
    for split, made in splits.items():
        pq.write_table(pa.Table.from_pylist(made), folder / f"{split}.parquet")
    return folder


def write_encoder(folder, width=16, layers=1):
    """A randomly initialised BERT whose vocabulary has the toy words, and letters for any other."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = list("abcdefghijklmnopqrstuvwxyz0123456789")
    words = [word for group in (*TOPICS.values(), FILLER) for word in group]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters, *(f"##{letter}" for letter in letters)]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=2 * width,
        max_position_embeddings=64,
    )
    BertModel(config).save_pretrained(folder)
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def settings(encoder, **changes):
    """Settings that train in a second. In `changes`, `gnn__depth` stands for `gnn.depth`."""
    quick = {
        "model": "pasig",
        "encoder.name": str(encoder),
        "finetune.epochs": 2,
        "gnn.epochs": 25,
        "gnn.hidden": 16,
        "words.min_count": 2,
        "report.costs": False,
        "report.tsne": False,
    }
    return resolve(
        {**quick, "gnn.learning_rate": 0.03}, {key.replace("__", "."): value for key, value in changes.items()}
    )


def train(data, out, encoder, cache, unlabelled=(), **changes):
    """Train in this process, and return the `TrainingResult`."""
    from docsieve.workflows.train import train

    options = RunOptions(engine="local", cache_dir=str(cache))
    return train(
        TrainingData((Location.of(data),), tuple(map(Location.of, unlabelled))),
        Location.of(out),
        settings(encoder, **changes),
        options,
    )
