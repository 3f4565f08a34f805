"""Other ways to classify a Parquet file with a docsieve model's fine-tuned encoder and its head.

    python benchmarks/alternatives.py {prepare,onnx-int8,openvino-int8} MODEL WORK IN OUT

`prepare` exports and quantises into WORK, calibrating on IN. The others print the seconds that they took from file to
file once they were loaded and warm, so their start-up does not count against them.
"""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tokenizers

CORES = len(os.sched_getaffinity(0))
BATCH_TOKENS = (128, 512, 2048)


class Saved:
    def __init__(self, model):
        config = json.loads((Path(model) / "config.json").read_text())
        self.weights, self.labels = (
            Path(model).resolve() / config.get("weights", f"weights-{config['model_id']}"),
            config["labels"],
        )
        self.max_tokens = config["settings"]["encoder"]["max_tokens"]

    def tokenizer(self):
        tokenizer = tokenizers.Tokenizer.from_file(str(self.weights / "encoder/tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_tokens)
        return tokenizer

    def network(self):
        """A BERT whose pooler is the mean, as it was in fine-tuning."""
        import torch
        import transformers
        from safetensors.torch import load_file

        class BertForSequenceClassification(transformers.BertForSequenceClassification):
            def forward(self, input_ids, attention_mask, token_type_ids=None):
                states, mask = self.bert(input_ids, attention_mask).last_hidden_state, attention_mask[..., None]
                logits = self.classifier((states * mask).sum(1) / mask.sum(1))
                return transformers.modeling_outputs.SequenceClassifierOutput(logits=logits)

        transformers.logging.set_verbosity_error()
        network = BertForSequenceClassification.from_pretrained(
            self.weights / "encoder", id2label=dict(enumerate(self.labels))
        )
        heads = load_file(self.weights / "heads.safetensors")
        with torch.no_grad():
            network.classifier.weight.copy_(heads["weights"][-1].T)
            network.classifier.bias.copy_(heads["biases"][-1])
        return network.eval()


def sorted_batches(tokenizer, texts, most_tokens):
    """Rows, and their padded ids and mask, from the longest texts to the shortest."""
    lists = [found.ids for found in tokenizer.encode_batch_fast(texts)]
    rows = np.argsort([-len(ids) for ids in lists], kind="stable")
    while len(rows):
        longest = len(lists[rows[0]])
        batch, rows = np.split(rows, [max(most_tokens // longest, 1)])
        ids, mask = np.zeros((2, len(batch), longest), np.int64)
        for place, row in enumerate(batch):
            ids[place, : len(lists[row])], mask[place, : len(lists[row])] = lists[row], 1
        yield batch, {"input_ids": ids, "attention_mask": mask}


def prepare(saved, work, texts):
    import nncf
    import openvino
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    class Plain(torch.nn.Module):
        """With attention in the form that ONNX Runtime's attention fusion looks for."""

        def __init__(self):
            super().__init__()
            self.network = saved.network()

        def forward(self, input_ids, attention_mask):
            bert, mask = self.network.bert, attention_mask[..., None].float()
            additive = (1.0 - attention_mask[:, None, None, :].float()) * -10000.0
            states = bert.embeddings(input_ids)
            for layer in bert.encoder.layer:
                own, shape = (
                    layer.attention.self,
                    (bert.config.num_attention_heads, layer.attention.self.attention_head_size),
                )
                query, key, value = (
                    found.view(*found.size()[:-1], *shape).permute(0, 2, 1, 3)
                    for found in (own.query(states), own.key(states), own.value(states))
                )
                weights = (query @ key.transpose(-1, -2) / shape[1] ** 0.5 + additive).softmax(-1)
                attended = (weights @ value).permute(0, 2, 1, 3).contiguous()
                states = layer.attention.output(attended.view(*attended.size()[:-2], own.all_head_size), states)
                states = layer.output(layer.intermediate(states), states)
            return self.network.classifier((states * mask).sum(1) / mask.sum(1))

    work.mkdir(parents=True, exist_ok=True)
    batches = [inputs for _, inputs in sorted_batches(saved.tokenizer(), texts[:48], 256)]
    names, plain = list(batches[0]), str(work / "fp32.onnx")
    example = tuple(torch.ones((2, 9), dtype=torch.int64) for _ in names)
    axes = {name: {0: "texts", 1: "tokens"} for name in names}
    torch.onnx.export(
        Plain().eval(), example, plain, input_names=names, dynamic_axes=axes, dynamo=False, opset_version=17
    )
    fused = optimize_model(plain, "bert", opt_level=0)
    print(
        "Fused:",
        {name: count for name, count in fused.get_fused_operator_statistics().items() if count},
        file=sys.stderr,
    )
    fused.save_model_to_file(str(work / "fused.onnx"))
    for name in ("fp32", "fused"):
        quantize_dynamic(
            work / f"{name}.onnx",
            work / f"{name}-int8.onnx",
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": 1},
        )
    converted = openvino.convert_model(plain)
    quantised = nncf.quantize(
        converted, nncf.Dataset(batches), model_type=nncf.ModelType.TRANSFORMER, subset_size=len(batches)
    )
    openvino.save_model(quantised, work / "int8.xml")


def onnx_runners(work):
    import onnxruntime

    for name in ("fused", "fp32"):
        for disabled in ([], ["SkipLayerNormFusion"])[: 1 + (name == "fp32")]:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            session = onnxruntime.InferenceSession(work / f"{name}-int8.onnx", options, disabled_optimizers=disabled)
            yield lambda inputs, session=session: session.run(None, inputs)[0]


def openvino_runners(work):
    import openvino

    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": CORES}
    compiled, own = openvino.Core().compile_model(work / "int8.xml", "CPU", settings), threading.local()

    def run(inputs):
        own.request = getattr(own, "request", None) or compiled.create_infer_request()
        own.request.start_async(inputs)
        own.request.wait()
        return own.request.get_output_tensor().data.copy()

    yield run


def expert(saved, runners, source, target):
    """A stream for each core, after trying each graph and batch size on the first texts."""
    tokenizer = saved.tokenizer()

    def classify(run, most_tokens, texts):
        logits = np.empty((len(texts), len(saved.labels)), np.float32)
        batches = list(sorted_batches(tokenizer, texts, most_tokens))
        for (rows, _), found in zip(batches, pool.map(lambda batch: run(batch[1]), batches), strict=True):
            logits[rows] = found
        return logits

    def seconds(choice):
        started = time.perf_counter()
        classify(*choice, trial)
        return time.perf_counter() - started

    texts = pq.read_table(source)["text"].to_pylist()
    trial = texts[: max(int(np.searchsorted(np.cumsum([min(len(text), 1000) for text in texts]), 25_000)), 1)]
    with ThreadPoolExecutor(CORES) as pool:
        choices = [(run, most_tokens) for run in runners for most_tokens in BATCH_TOKENS]
        seconds(choices[0])
        best = min(choices, key=seconds)
        started, table = time.perf_counter(), pq.read_table(source)
        logits = classify(*best, table["text"].to_pylist())
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    answers = {"label": pa.array(saved.labels).take(logits.argmax(axis=1)), "confidence": 1 / odds.sum(axis=1)}
    pq.write_table(pa.table({"id": table["id"], **answers}), target)
    return time.perf_counter() - started


if __name__ == "__main__":
    kind, saved, (work, source, target) = sys.argv[1], Saved(sys.argv[2]), map(Path, sys.argv[3:])
    if kind == "prepare":
        prepare(saved, work, pq.read_table(source)["text"].to_pylist())
    else:
        runners = onnx_runners if kind == "onnx-int8" else openvino_runners
        print(expert(saved, runners(work), source, target))
