"""Training and classifying on this machine's GPU, or its CPU if it has none. Needs neither Ray nor a network.

    python benchmarks/gpu.py DATA [--encoder NAME_OR_FOLDER] [--documents N]

Without --encoder, it is MiniLM-L6's shape with random weights. The times then hold, but the accuracy does not, and the
share of texts that stop early is not what a pretrained encoder would give. The alternative is the same encoder in
PyTorch, in half precision with fused attention, on batches sorted by length.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers

from alternatives import Saved, sorted_batches
from docsieve import Classifier
from docsieve.config.loading import resolve
from docsieve.config.run import RunOptions
from docsieve.corpus.training_data import TrainingData
from docsieve.store.location import Location
from docsieve.training.device import best_device
from docsieve.workflows.train import train


def random_encoder(folder, texts):
    special = {token: number for number, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])}
    tokenizer = transformers.BertTokenizer(vocab=special).train_new_from_iterator(texts, 30_522, show_progress=False)
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def expert(model):
    saved, device = Saved(model), best_device()
    network = saved.network().to(device, torch.float16 if device.type == "cuda" else torch.float32)
    tokenizer = saved.tokenizer()

    @torch.inference_mode()
    def classify(texts):
        batches = sorted_batches(tokenizer, texts, 32_768 if device.type == "cuda" else 1024)
        found = [
            network(*(torch.from_numpy(array).to(device) for array in inputs.values())).logits for _, inputs in batches
        ]
        return torch.cat(found).softmax(1).cpu()

    return classify


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with train.parquet and test.parquet")
    parser.add_argument("--encoder")
    parser.add_argument("--documents", type=int, default=100_000)
    args = parser.parse_args()
    texts, unseen = (pq.read_table(args.data / f"{split}.parquet")["text"].to_pylist() for split in ("train", "test"))
    unseen = [unseen[row % len(unseen)] for row in np.arange(args.documents)]
    with TemporaryDirectory() as work:
        settings = resolve({"encoder.name": args.encoder or random_encoder(f"{work}/encoder", texts)})
        model, options = f"{work}/model", RunOptions(engine="local", cache_dir=f"{work}/cache")
        result = train(TrainingData((Location.of(args.data),)), Location.of(model), settings, options)
        print(f"On {best_device()}: trained in {result.seconds:.0f} s, to an accuracy of {result.test.accuracy:.2%}")
        classifier = Classifier.load(model)
        alone = np.concatenate([classifier.probabilities([text]) for text in unseen[:300]])
        gaps = np.abs(classifier.probabilities(unseen[:3000])[:300] - alone).max(axis=1)
        print(
            f"Alone and in a batch, {(gaps > 0.01).mean():.1%} of texts differ by over 0.01; at most {gaps.max():.2g}"
        )
        ways = {"default": Classifier.load(model).predict, "--exact": Classifier.load(model, exact=True).predict}
        for name, classify in (ways | {"PyTorch, tuned": expert(model)}).items():
            classify(unseen[: args.documents // 100 + 1])
            started = time.perf_counter()
            classify(unseen)
            print(f"{name}: {len(unseen) / (time.perf_counter() - started):,.0f} documents a second")
