"""Which of a data set's files hold which split."""

import re

from docsieve.corpus.files import InputFile
from docsieve.corpus.listing import find_files
from docsieve.corpus.splits import SPLITS
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.store.location import Location

_WORDS = {"train": "train|training", "validation": "validation|valid|val|dev|eval", "test": "test|testing|holdout"}
_NUMBERING = re.compile(r"[0-9a-f]{8,}|\d+")


def training_files(*inputs: Location) -> dict[str, list[InputFile]]:
    """The files of each split that the inputs have between them, each once. A held-out file is never trained on."""
    found = [_split_files(data) for data in inputs]
    roles = {file.source: split for split in SPLITS for own in found for file in own.get(split, ())}
    splits = {
        split: {file.source: file for own in found for file in own.get(split, ()) if roles[file.source] == split}
        for split in SPLITS
    }
    return {split: list(files.values()) for split, files in splits.items() if files or split == "train"}


def _split_files(data: Location) -> dict[str, list[InputFile]]:
    """The files of each split that `data` has. Where it names no split, all of it is training data."""
    files = find_files([data])
    places = _places(data, files)
    if not places:
        return {"train": files}
    if "train" not in places:
        held_out = next(iter(places.values()))[0]
        raise DocsieveError(
            f"{held_out} looks held out, and {data} has no training file. Put `train` in the name of the file or "
            "folder to train on, or name it alone."
        )
    splits = {split: find_files(places[split]) for split in SPLITS if split in places}
    used = {file.source for found in splits.values() for file in found}
    if others := [file.relative for file in files if file.source not in used]:
        log.warning("Not read, since their names have no split: %s", ", ".join(others[:5]) + "..." * (len(others) > 5))
    return splits


def evaluation_files(data: Location) -> list[InputFile]:
    """The test split of a folder that has a training split, and all of anything else."""
    files = find_files([data])
    places = _places(data, files)
    if "train" not in places:
        return files
    if "test" not in places:
        raise DocsieveError(f"{data} has a training split and no test split. Name the file to score.")
    return find_files(places["test"])


def _places(data: Location, files: list[InputFile]) -> dict[str, list[Location]]:
    """For each split, the outermost files and folders below `data` that are named after it."""
    found: dict[str, set[str]] = {}
    only_splits = all(_split_named(file.folder) for file in files if file.folder)
    for file in files if data.is_dir() else ():
        names = file.relative.split("/")
        # A text file's own name and its class folder's mean nothing here: "training" may well be a class.
        for depth, name in enumerate(names if file.format or only_splits or len(names) == 1 else names[:-2]):
            if split := _split_named(name):
                found.setdefault(split, set()).add("/".join(names[: depth + 1]))
                break
    for split, paths in found.items():
        if len({_NUMBERING.sub("", path.rpartition("/")[2]) for path in paths}) > 1:
            raise DocsieveError(
                f"{data} has several candidates for the {split} split: {', '.join(sorted(paths)[:5])}. "
                f"Keep one, or move those that belong together into a folder named {split}."
            )
    return {split: [data / path for path in sorted(paths)] for split, paths in found.items()}


def _split_named(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", name).lower()
    named = [split for split, word in _WORDS.items() if re.search(rf"\b({word})(set|data)?\b", words)]
    return named[0] if len(named) == 1 else None
