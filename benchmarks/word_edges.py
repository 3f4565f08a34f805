"""Time and peak memory of PaSIG with PMI word-word edges, on a corpus from `docsieve fetch`.

    python benchmarks/word_edges.py data/20ng

Each case runs in a new process. Node features are random and as wide as BERT-base's, so no encoder is needed.
Times are CPU seconds, and a peak is the process's since it started.
"""

import resource
import subprocess
import sys
import time

import numpy as np

from docsieve.config.loading import parse_assignment, resolve
from docsieve.corpus.layout import training_files
from docsieve.corpus.sharding import shard_corpus
from docsieve.engine.local import LocalEngine
from docsieve.models.pasig.training import GraphInputs, load_training
from docsieve.models.pasig.word_edge_stages import build_word_edges
from docsieve.store.arrays import write_arrays
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.store.on_disk import scratch_folder
from docsieve.text.words import split_words
from docsieve.training.counting import Terms, build_counts, build_vocabulary
from docsieve.training.run import Run

CASES = ("word_edges.enabled=false", "word_edges.neighbours=200", "word_edges.neighbours=null")
WIDTH = 768


def peak() -> str:
    per_megabyte = 1 << (20 if sys.platform == "darwin" else 10)
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / per_megabyte:,.0f} MB"


def measure(data: str, case: str, scratch: Location) -> None:
    settings = resolve({"word_edges.enabled": True, "gnn.epochs": 2}, parse_assignment(case))
    engine, cache, terms = LocalEngine(), Cache(scratch), Terms()
    run = Run(engine, cache, settings, shard_corpus(engine, cache, training_files(Location.of(data)), settings))
    vocabulary = build_vocabulary(run, terms, settings.words.min_count, settings.words.max_words)
    counts = build_counts(run, terms, vocabulary)
    started = time.process_time()
    edges = build_word_edges(run, split_words, vocabulary) if settings.uses_word_edges else None
    built = f"{time.process_time() - started:.1f} s | {peak()}"

    shards = (*run.corpus.shards["train"], *run.corpus.shards["validation"])
    rows = {"words": len(vocabulary.read_table())} | {shard.name: shard.rows for shard in shards}
    for name, count in rows.items():
        write_arrays(scratch / name, {"vectors": np.random.default_rng(0).random((count, WIDTH), np.float32)})
    inputs = GraphInputs(run.corpus, None, split_words, vocabulary, counts, scratch / "words", scratch, edges)
    training = load_training(inputs, settings)
    training.run(scratch, lambda done, total: None)
    print(f"| `{case}` | {len(training.graph.scale):,} | {training.graph.edges.nnz:,} | {built} | {peak()} |")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        with scratch_folder() as folder:
            measure(sys.argv[1], sys.argv[2], folder)
    else:
        print("| Setting | Nodes | Edges | Counting PMI | Peak so far | Peak after two epochs |", flush=True)
        for case in CASES:
            subprocess.run([sys.executable, __file__, sys.argv[1], case], check=True)
