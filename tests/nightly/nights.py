"""Inputs for a night, and its results as plain values."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq

import toy
from docsieve.config.classify import ClassifyOptions
from docsieve.config.run import RunOptions
from docsieve.store.location import Location
from docsieve.workflows.classify import classify


def documents(count, seed=0, blank_every=0):
    return [
        {"id": f"{seed}-{row}", "text": "" if blank_every and row % blank_every == 0 else made["text"]}
        for row, made in enumerate(toy.rows(count, seed), 1)
    ]


def save(file, rows):
    """As Parquet, CSV or JSON Lines, by the name."""
    file = Location.of(file)
    if file.name.endswith(".parquet"):
        return file.write_table(pa.Table.from_pylist(rows))
    if file.name.endswith(".csv"):
        return file.write_bytes(("id,text\n" + "".join(f"{row['id']},{row['text']}\n" for row in rows)).encode())
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    return file.write_bytes(gzip.compress(content) if file.name.endswith(".gz") else content)


def night(model, root, *, inputs=("in",), out="out", engine="local", **options):
    """Classify `root/in` into `root/out`."""
    root = Location.of(root)
    named = [str(root / name) for name in inputs]
    return classify(Location.of(model), named, root / out, ClassifyOptions(**options), RunOptions(engine=engine))


def read(root, folder="predictions", out="out"):
    """A folder of results as any user of pyarrow reads it, in input order."""
    where = Location.of(root) / out / folder
    return pq.read_table(where.path, filesystem=where.filesystem).sort_by(
        [("source", "ascending"), ("row", "ascending")]
    )


def ids(root, folder="predictions"):
    return read(root, folder)["id"].to_pylist()


def difference(root, out, other):
    """Check that two runs gave the same rows. Returns the largest difference in confidence, which is rounding."""
    assert read(root, "rejected", out) == read(root, "rejected", other)
    first, second = read(root, out=out), read(root, out=other)
    assert first.drop_columns(["run", "confidence"]) == second.drop_columns(["run", "confidence"])
    largest = abs(first["confidence"].to_numpy() - second["confidence"].to_numpy()).max(initial=0)
    assert largest < 1e-5
    return float(largest)


def retired(root, folder="predictions"):
    """The rows that are set aside, the oldest run's first."""
    listed = (Location.of(root) / "out/retired").listing(recursive=True)
    files = [Location.of(root).at(info.path) for info in listed if info.is_file and f"/{folder}/" in info.path]
    return [row for file in files for row in file.read_table().to_pylist()]


def move(file, target):
    file, target = Location.of(file), Location.of(target)
    target.parent.make_dir()
    file.move_to(target)
