"""`docsieve serve` under load, on loopback.

    python benchmarks/serving.py speed MODEL data/agnews/test.parquet
    python benchmarks/serving.py soak MODEL OTHER_MODEL [--minutes 10]

`speed` compares it with a `transformers` pipeline of the model's own encoder, behind the same FastAPI and uvicorn. Each
request has one text, and each client sends its next as soon as it is answered. Clients and server share the cores.

`soak` sends a steady load while the two models are promoted in turn, and watches for failures and for memory.
"""

import argparse
import asyncio
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager, closing, contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow.parquet as pq

from docsieve.classifier.manifest import read_manifest
from docsieve.classifier.versions import copy_version
from docsieve.store.location import Location

CLIENTS = (1, 32)
SECONDS_BETWEEN_PROMOTIONS = 5


def serve_pipeline(model, port):
    """With both kinds of route, since either may be faster. Its head is untrained, which costs the same."""
    import uvicorn
    from fastapi import FastAPI
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

    from docsieve.serving.protocol import Query

    manifest = read_manifest(Location.of(model))
    encoder = (manifest.folder(Location.of(model)) / "encoder").path
    network = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=len(manifest.labels)).float()
    classify = pipeline("text-classification", network, tokenizer=AutoTokenizer.from_pretrained(encoder), device="cpu")
    app = FastAPI()

    @app.post("/threads")
    def in_threads(query: Query):
        return classify([query.inputs], top_k=None, truncation=True)

    @app.post("/in-turn")
    async def in_turn(query: Query):
        return in_threads(query)

    uvicorn.run(app, host="127.0.0.1", port=port, access_log=False, log_level="warning")


@contextmanager
def started(*arguments, log=None):
    """A server's process and its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"DOCSIEVE_TOKEN": "", "HF_HUB_OFFLINE": "1", "TRANSFORMERS_VERBOSITY": "error"}
    command = [sys.executable, *map(str, arguments), "--port", str(port)]
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=log)
    try:
        while not any(one.status == "LISTEN" for one in process.net_connections()):
            if process.poll() is not None:
                sys.exit(f"{command} failed.")
            time.sleep(0.2)
        yield process, port
    finally:
        process.terminate()
        process.wait()


@asynccontextmanager
async def connected(port, path="/"):
    """A bare HTTP/1.1 client, since a library's would take more of the cores than the server does."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def ask(text):
        body = json.dumps({"inputs": text}).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        await reader.readexactly(int(headers["content-length"]))
        return int(status.split()[1]), headers.get("x-model-id")

    with closing(writer):
        yield ask


async def load(port, path, texts, clients, seconds):
    """Each request's seconds, and the seconds of all."""
    texts, latencies, began = cycle(texts), [], time.perf_counter()

    async def client():
        async with connected(port, path) as ask:
            while (sent := time.perf_counter()) < began + seconds:
                if (status := (await ask(next(texts)))[0]) != 200:
                    raise RuntimeError(f"A request got status {status}.")
                latencies.append(time.perf_counter() - sent)

    await asyncio.gather(*(client() for _ in range(clients)))
    return latencies, time.perf_counter() - began


def speed(model, file, seconds):
    texts = pq.read_table(file, columns=["text"])["text"].to_pylist()
    random.Random(0).shuffle(texts)
    servers = {
        ("-m", "docsieve", "serve", model): {"docsieve serve": "/"},
        ("-m", "docsieve", "serve", model, "--exact"): {"docsieve serve --exact": "/"},
        (__file__, "pipeline", model): {"pipeline, in threads": "/threads", "pipeline, in turn": "/in-turn"},
    }
    rates = {}
    print("| Server | Clients | Requests a second | Median, ms | 99th percentile, ms | Server's CPU a request, ms |")
    print("|---|---|---|---|---|---|")
    for command, routes in servers.items():
        with started(*command, log=subprocess.DEVNULL) as (process, port):
            for name, path in routes.items():
                for warming in (0.01, 1):  # The first answer waits for the model to load.
                    asyncio.run(load(port, path, texts[::-1], 2, warming))
                for clients in CLIENTS:
                    before = sum(process.cpu_times()[:2])
                    latencies, took = asyncio.run(load(port, path, texts, clients, seconds))
                    cpu = 1000 * (sum(process.cpu_times()[:2]) - before) / len(latencies)
                    rates[name, clients] = rate = len(latencies) / took
                    median, tail = 1000 * np.percentile(latencies, [50, 99])
                    print(f"| {name} | {clients} | {rate:,.0f} | {median:.1f} | {tail:.1f} | {cpu:.2f} |", flush=True)
    for clients in CLIENTS:
        best = max(rates[name, clients] for name, _ in rates if name.startswith("pipeline"))
        print(f"Clients: {clients}. {rates['docsieve serve', clients] / best:.1f} times the faster pipeline.")


async def steady_load(port, rate, clients, seconds, responses):
    async def client(draw):
        async with connected(port) as ask:
            while time.monotonic() < end:
                words = [f"w{draw.randrange(10**9)}", *draw.choices(["the", "refund", "parcel", "is", "late"], k=12)]
                responses[await ask(f"confidential {' '.join(words[: draw.randint(1, 13)])}")] += 1
                await asyncio.sleep(draw.expovariate(rate / clients))

    end = time.monotonic() + seconds
    await asyncio.gather(*(client(random.Random(seed)) for seed in range(clients)))


def soak(models, minutes, rate, work):
    live, responses, megabytes = Location.of(shutil.copytree(models[0], work / "live")), Counter(), []

    async def promote(process):
        for model in cycle(reversed(models)):
            await asyncio.sleep(SECONDS_BETWEEN_PROMOTIONS)
            megabytes.append(process.memory_info().rss / 1e6)
            new, old = (read_manifest(folder).model_id for folder in (Location.of(model), live))
            await asyncio.to_thread(copy_version, Location.of(model), new, live, replacing=old)  # As `promote` does.

    async def run(process, port):
        async with asyncio.TaskGroup() as tasks:
            promoting = tasks.create_task(promote(process))
            await steady_load(port, rate, 8, 60 * minutes, responses)
            promoting.cancel()

    with (work / "log").open("w") as log, started("-m", "docsieve", "serve", live, log=log) as (process, port):
        asyncio.run(run(process, port))
    log = (work / "log").read_text()
    failed = sum(count for (status, _), count in responses.items() if status != 200)
    print(f"Requests: {responses.total():,}. Failed: {failed}. By status and model: {dict(responses)}")
    print(f"Promotions: {len(megabytes)}. Taken up: {log.count('is answering') - 1}.", end=" ")
    print(f"Texts in the log: {log.count('confidential')}.")
    print("Median resident MB in each tenth:", *(f"{np.median(part):.1f}" for part in np.array_split(megabytes, 10)))
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("speed").add_argument
    add("model")
    add("texts", help="a Parquet file with a column `text`")
    add("--seconds", type=float, default=8, help="for each row of the table")
    add = commands.add_parser("soak").add_argument
    add("models", nargs=2)
    add("--minutes", type=float, default=10)
    add("--rate", type=float, default=50, help="requests a second")
    add = commands.add_parser("pipeline", help="the server that `speed` compares with").add_argument
    add("model")
    add("--port", type=int, required=True)
    args = parser.parse_args()
    if args.command == "pipeline":
        serve_pipeline(args.model, args.port)
    elif args.command == "speed":
        speed(args.model, args.texts, args.seconds)
    else:
        with TemporaryDirectory() as work:
            sys.exit(bool(soak(args.models, args.minutes, args.rate, Path(work))))
