"""One epoch of fine-tuning against `transformers.Trainer` with its defaults, on the same encoder, texts and cores.

    python benchmarks/fine_tuning.py data/mr --texts 1024

Both truncate at the same length. Trainer pads each batch only to its longest text, as its documentation advises.
Loading and tokenising are outside both clocks.
"""

import argparse
import time

import numpy as np
import pyarrow.parquet as pq
import transformers

from docsieve.config.loading import resolve
from docsieve.encoder.finetune import FineTuning
from docsieve.encoder.pretrained import pretrained
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.encoder.torch_model import Encoder
from docsieve.store.cache import Cache
from docsieve.store.on_disk import scratch_folder


def ours(folder, settings, ids, labels, scratch):
    encoder = Encoder(folder, attention_dropout=settings.finetune.attention_dropout)
    nothing = TokenLists.of(ids[:0]), labels[:0]
    tuning = FineTuning(encoder, settings, labels.max() + 1, (TokenLists.of(ids), labels), nothing)
    return lambda: tuning.run(scratch, lambda done, total: None)


def theirs(folder, settings, ids, labels, scratch):
    trainer = transformers.Trainer(
        transformers.AutoModelForSequenceClassification.from_pretrained(folder.path, num_labels=int(labels.max()) + 1),
        transformers.TrainingArguments(scratch.path, num_train_epochs=1, save_strategy="no", disable_tqdm=True),
        train_dataset=[{"input_ids": row, "label": int(y)} for row, y in zip(ids.to_pylist(), labels, strict=True)],
        processing_class=transformers.AutoTokenizer.from_pretrained(folder.path),
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer.train


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--texts", type=int, default=1024)
    parser.add_argument("--encoder", default=resolve().encoder.name)
    args = parser.parse_args()
    settings = resolve({"finetune.epochs": 1})
    folder = pretrained(Cache.at(None), args.encoder)
    table = pq.read_table(f"{args.data}/train.parquet")
    table = table.take(np.random.default_rng(0).permutation(len(table))[: args.texts]).combine_chunks()
    ids = Tokenizer(folder, settings.encoder.max_tokens).ids(table["text"].chunk(0))
    labels = np.array(table["label"].chunk(0).dictionary_encode().indices, np.int64)

    seconds = []
    for name, prepare in [("docsieve", ours), ("Trainer", theirs)]:
        with scratch_folder() as scratch:
            prepare(folder, settings, ids[:16], labels[:16], scratch)()  # Warm up.
            epoch = prepare(folder, settings, ids, labels, scratch)
            started, cpu = time.perf_counter(), time.process_time()
            epoch()
        seconds.append(time.perf_counter() - started)
        print(f"{name}: {seconds[-1]:.1f} s ({time.process_time() - cpu:.1f} s of CPU)")
    print(f"{args.data}: {seconds[1] / seconds[0]:.2f} times as fast")


if __name__ == "__main__":
    main()
