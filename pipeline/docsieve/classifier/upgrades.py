"""Opening models of formats 1 to 3 as format 4. Their folders are never changed, and their ids stay."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.cascade.mix import Mix
from docsieve.cascade.sources import ENCODER, NETWORK, WORDS, exit_name
from docsieve.config.answering import COLUMN_SETTINGS
from docsieve.corpus.arrays import integers, to_numpy
from docsieve.models.iigat.settings import IigatDescription
from docsieve.models.iigat.words import Lexicon
from docsieve.models.ngrams.nodes import GRAM, PAIR, STEM
from docsieve.models.sources import HEADS_FILE, NGRAMS_FOLDER, VOCABULARY_FILE, Files
from docsieve.store.arrays import read_arrays, write_arrays
from docsieve.store.digests import digest
from docsieve.store.location import Location
from docsieve.text.hashing import KIND_BITS, combine
from docsieve.text.words import hash_words

_WORD_RULES = {"masked": False, "unspaced": ("Han", "Hiragana", "Katakana", "Thai")}
_REDACTED = {
    "a31b730540de0747": "da73c3684a71727b",
    "3d8ffabb2b2cdd24": "2da42e92f808ae6b",
    "60f654ffb18e485f": "2b6bc7fe83040e7b",
}
"""The ids of the reference models that were released with the encoder's path taken out of their settings."""


def _model_id(stored: dict[str, Any]) -> str:
    """As those formats computed it: the stored id, unless config.json has been edited since.

    It covered every setting, so an edit may have been harmless. Such a model opens, but under another id.
    """
    settings = {name: section for name, section in stored["settings"].items() if name != "report"}
    decision = [stored["decision"]] if stored["docsieve_format"] > 1 else []
    found = digest([stored["labels"], settings, stored["fusion"], *decision, stored["files"]])[:16]
    return _REDACTED.get(found, found)


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    settings, files = stored["settings"], stored["files"]
    encoder = {key: settings["encoder"][key] for key in ("max_tokens", "pooling")}
    has_encoder = "encoder/config.json" in files
    present = {NETWORK: True, ENCODER: HEADS_FILE in files, WORDS: "evidence/scores.safetensors" in files}
    return {key: stored[key] for key in ("docsieve_format", "labels", "files", "settings")} | {
        "model_id": _model_id(stored),
        "weights": f"weights-{stored['model_id']}",
        "sources": {
            "family": settings["model"],
            "network": _network(settings),
            "encoder": encoder if has_encoder else None,
            "known_words": VOCABULARY_FILE,
            "words_are_tokens": has_encoder and settings["words"]["nodes"] == "tokens",
            "word_rules": _WORD_RULES,
            "strips_markup": False,
        },
        "mix": _mix([name for name in present if present[name]], stored["fusion"]),
        "decision": stored["decision"] if stored["docsieve_format"] > 1 else {},
        "budget": settings.get("cascade", {"budget": 0})["budget"],
        "columns": {key: value for key, value in settings["data"].items() if key in COLUMN_SETTINGS},
    }


def upgrade_cascade(stored: dict[str, Any]) -> dict[str, Any]:
    for stop in stored["exits"]:
        head = [exit_name(stop["tokens"], stop["layers"])] if stop["layers"] else []
        stop["mix"] = _mix([*head, WORDS], stop.pop("fusion"))
    return stored


def upgrade_files(files: Files, scratch: Location) -> Files:
    """With hashes in place of the words that those formats spelled out. The new files are written in `scratch`."""
    upgraded = {VOCABULARY_FILE: scratch / VOCABULARY_FILE}
    table = files[VOCABULARY_FILE].read_table()
    _write_vocabulary(upgraded[VOCABULARY_FILE], hash_words(table["word"].combine_chunks()), table)
    if "evidence" in files:
        upgraded[NGRAMS_FOLDER] = folder = scratch / NGRAMS_FOLDER
        table, scores = (files["evidence"] / VOCABULARY_FILE).read_table(), "scores.safetensors"
        _write_vocabulary(folder / VOCABULARY_FILE, _ngram_hashes(table["word"].combine_chunks()), table)
        write_arrays(
            folder / scores, {"opening": np.zeros(()), "slack": np.zeros(())} | read_arrays(files["evidence"] / scores)
        )
    if "lexicon.json" in files:
        upgraded["lexicon.safetensors"] = scratch / "lexicon.safetensors"
        Lexicon.write(upgraded["lexicon.safetensors"], **files["lexicon.json"].read_json())
    return {**files, **upgraded}


def _network(settings: dict[str, Any]) -> dict[str, Any]:
    if settings["model"] == "iigat":
        return {key: settings["iigat"][key] for key in IigatDescription.model_fields}
    gnn, graph, text_edges = settings["gnn"], settings["graph"], settings["text_edges"]
    joins_texts = text_edges["enabled"] and graph["enabled"]
    return {
        "layer": gnn["layer"],
        "depth": gnn["depth"],
        "degree": graph["degree"],
        "has_edges": graph["enabled"],
        "sampled_words": gnn["k1"] if settings["model"] == "pasig-s" else None,
        "similar_texts": text_edges["neighbours"] if joins_texts else None,
        "similar_tokens": settings["encoder"]["max_tokens"] * joins_texts,
    }


def _mix(names: Sequence[str], fusion: Sequence[Any]) -> dict[str, Any]:
    """`fusion` lists the weights by position and then, from format 2 on, the bias and the power."""
    return asdict(Mix(dict(zip(names, fusion, strict=False)), *fusion[len(names) :]))


def _write_vocabulary(file: Location, hashes: np.ndarray, spelled: pa.Table) -> None:
    column = integers(hashes.view(np.int64)).view(pa.uint64())
    file.write_table(pa.table({"hash": column, "text_share": spelled["text_share"]}))


def _as_mask(flags: pa.Array) -> np.ndarray:
    return to_numpy(flags.cast(pa.int8())) > 0


def _ngram_hashes(names: pa.Array) -> np.ndarray:
    """A pair was spelled with a space between its words, a stem with `*` after it, and a gram with `#`."""
    hashes = hash_words(pc.utf8_rtrim(names, "*#"))
    for mark, kind in (("*", STEM), ("#", GRAM)):
        hashes[_as_mask(pc.ends_with(names, mark))] |= np.uint64(kind)
    paired = pc.match_substring(names, " ")
    halves = hash_words(pc.split_pattern(names.filter(paired), " ").flatten())
    hashes[_as_mask(paired)] = combine(halves[0::2], halves[1::2]) & ~KIND_BITS | np.uint64(PAIR)
    return hashes
