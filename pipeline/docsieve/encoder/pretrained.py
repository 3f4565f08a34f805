"""A user's encoder, by name or folder, copied into the cache so that every worker reads the same one."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from docsieve.config.encoder import AUTO, DEFAULT_ENCODER
from docsieve.encoder.usage import USAGE_FILE, Usage
from docsieve.errors import DocsieveError
from docsieve.progress import progress
from docsieve.store.cache import Cache
from docsieve.store.digests import file_digest
from docsieve.store.location import Location
from docsieve.store.on_disk import readable, writable

_E5 = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2)?", re.IGNORECASE)
_POOLING_FILE = "1_Pooling/config.json"


def pretrained(cache: Cache, name: str, passages: int = 1) -> Location:
    """A folder with safetensors weights, a fast tokenizer and its `Usage`, for `Encoder` and `Tokenizer`."""
    source = _converted(cache, DEFAULT_ENCODER if name == AUTO else name)
    if passages == 1:
        return source

    def build(target: Location) -> None:
        source.copy_to(target / "encoder")
        replace(Usage.read(source), passages=passages).write(target / "encoder")

    return cache.stage("encoder", 1, [source.parent.name, passages], build) / "encoder"


def english_words() -> frozenset[str]:
    """The default encoder's vocabulary, without downloading its weights. Empty if it is not at hand."""
    try:
        return frozenset(json.loads(_download(DEFAULT_ENCODER, "tokenizer.json").read_bytes())["model"]["vocab"])
    except DocsieveError:
        return frozenset()


def _converted(cache: Cache, name: str) -> Location:
    if name.startswith(f"{cache.root}/encoder-"):  # What this function gave the driver, which passed it to a worker.
        return cache.root / name.removeprefix(f"{cache.root}/")
    folder = Location.of(name)
    if folder.is_dir():
        if not (folder / "config.json").exists():
            raise DocsieveError(f"{folder} is not an encoder: it has no config.json. Save one with save_pretrained().")

        def build(target: Location) -> None:
            with readable(folder) as path:
                _convert(str(path), None, target / "encoder")

        files = {info.base_name: file_digest(folder.at(info.path)) for info in folder.listing() if info.is_file}
        if (folder / _POOLING_FILE).exists():
            files[_POOLING_FILE] = file_digest(folder / _POOLING_FILE)
        return cache.stage("encoder", 2, files, build) / "encoder"
    commit = _download(name, "config.json").parent.name
    return cache.stage("encoder", 2, [name, commit], lambda to: _convert(name, commit, to / "encoder")) / "encoder"


def _download(name: str, file: str) -> Path:
    """In a folder named after the model's current commit or, without a network, the one that was downloaded last."""
    from huggingface_hub import hf_hub_download

    try:
        with _quiet_hub():
            return Path(hf_hub_download(name, file))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise DocsieveError(
            f'The encoder "{name}" is not a folder, and cannot be downloaded from Hugging Face '
            f"({type(error).__name__}). Check the name and the network, or pass --encoder FOLDER."
        ) from error


@contextmanager
def _quiet_hub() -> Iterator[None]:
    """Without its notices and progress bars. The process may be a user's, so they come back afterwards."""
    from huggingface_hub import utils

    verbosity, had_bars = utils.logging.get_verbosity(), not utils.are_progress_bars_disabled()
    utils.logging.set_verbosity_error()
    if had_bars:
        utils.disable_progress_bars()
    try:
        yield
    finally:
        utils.logging.set_verbosity(verbosity)
        if had_bars:
            utils.enable_progress_bars()


def _convert(name: str, commit: str | None, target: Location) -> None:
    import torch
    import transformers

    from docsieve.encoder.torch_model import quiet_transformers

    with progress("Loading the encoder"), _quiet_hub(), quiet_transformers():
        torch.manual_seed(0)  # A checkpoint may lack weights that are never used here, such as the pooler's.
        try:
            model = transformers.AutoModel.from_pretrained(name, revision=commit, trust_remote_code=False)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=commit, trust_remote_code=False)
        except Exception as error:  # Each of the loaders behind these two has errors of its own.
            raise DocsieveError(f'Cannot load the encoder "{name}": {error}') from error
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise DocsieveError(f'The encoder "{name}" has no tokenizer. Save one beside it with save_pretrained().')
        if model.config.is_encoder_decoder or not tokenizer.is_fast or len(tokenizer("").input_ids) != 2:
            raise DocsieveError(f'"{name}" is not a BERT-like encoder. Try one such as google-bert/bert-base-uncased.')
        # RoBERTa and its kin number positions from after the padding id.
        reserved = getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1
        tokenizer.model_max_length = min(tokenizer.model_max_length, model.config.max_position_embeddings - reserved)
        with writable(target) as path:
            model.save_pretrained(path)
            tokenizer.save_pretrained(path)
        _makers_usage(name, commit).write(target)


def _makers_usage(name: str, commit: str | None) -> Usage:
    """From the files that Sentence Transformers keeps beside a model. Without `commit`, `name` is a local folder."""
    from huggingface_hub import errors, hf_hub_download

    def read(file: str) -> dict[str, Any]:
        with suppress(FileNotFoundError, errors.EntryNotFoundError):
            path = Path(hf_hub_download(name, file, revision=commit)) if commit else Path(name, file)
            return json.loads(path.read_bytes())
        return {}

    if not commit and (own := read(USAGE_FILE)):  # The encoder of a saved model.
        return replace(Usage(**own), passages=1)
    pooling, config = read(_POOLING_FILE), read("config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    prompt = prompts.get("classification") or prompts.get(config.get("default_prompt_name")) or ""
    return Usage(
        name if commit else None,
        commit,
        "query: " if _E5.fullmatch(name) else prompt,  # E5's makers give theirs only in the model card.
        "cls" if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls" else "mean",
        read("sentence_bert_config.json").get("max_seq_length"),
    )
