"""Content hashes: the first 32 hex digits of SHA-256."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from docsieve.store.location import Location


def digest(value: Any) -> str:
    """The hash of anything made of JSON values and settings."""
    text = json.dumps(value, sort_keys=True, default=BaseModel.model_dump)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(file: Location) -> str:
    """The hash of a file's bytes."""
    state = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(1 << 20):
            state.update(block)
    return state.hexdigest()[:32]
