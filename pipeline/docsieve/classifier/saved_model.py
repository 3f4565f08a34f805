"""A model's folder, loaded: from a batch of texts to a table of answers."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docsieve.cascade.answering import answer
from docsieve.cascade.decision import floats
from docsieve.cascade.sources import NETWORK, WORDS, Sources
from docsieve.classifier.manifest import FORMAT_VERSION, Manifest
from docsieve.classifier.policy import Policy
from docsieve.classifier.upgrades import upgrade_files
from docsieve.config.answering import Answering
from docsieve.corpus.arrays import booleans, integers, repeated, strings, to_numpy
from docsieve.corpus.cleaning import without_markup
from docsieve.models.ngrams.explain import driving_words
from docsieve.models.ngrams.prediction import NgramSource
from docsieve.models.sources import ENCODER_FOLDER, Cost, Files
from docsieve.store.location import Location
from docsieve.store.on_disk import readable, scratch_folder


@dataclass(frozen=True)
class Classified:
    logits: np.ndarray
    table: pa.Table


class SavedModel:
    """Once it is made, it needs nothing from the folder, which may be replaced or be a temporary copy."""

    def __init__(self, manifest: Manifest, model: Location, asked: Answering) -> None:
        self._manifest, self._asked = manifest, asked
        with ExitStack() as stack:
            folder = Location.of(stack.enter_context(readable(manifest.folder(model))))
            self.policy = policy = Policy.of(manifest, folder, asked)
            self._route = route = policy.route(manifest.mix)
            manifest.verify(
                folder, [name for name in manifest.files if route.whole or f"{ENCODER_FOLDER}/" not in name]
            )
            files: Files = {name: folder / name for path in manifest.files for name in _with_folders(path)}
            if manifest.docsieve_format < FORMAT_VERSION:
                files = upgrade_files(files, stack.enter_context(scratch_folder()))
            self.sources = Sources(files, manifest.sources, route.source_names, int8=policy.cascade.int8)
            self.is_cheap = route.whole is None
            """Whether it runs the n-grams alone."""
            self.threaded = self._load_the_rest()
            """Whether one call uses all the hardware. If not, several threads should call it."""

    def __call__(self, texts: pa.Array) -> Classified:
        manifest, least_certainty = self._manifest, self.policy.least_certainty
        decision = manifest.decision
        batch = self.sources.batch(without_markup(texts) if manifest.sources.strips_markup else texts)
        found = answer(batch, self.sources, self._route, decision, len(manifest.labels))
        columns = decision.columns(found.logits, manifest.labels) | {
            "abstained": pa.nulls(len(texts), pa.bool_()),
            "words": pa.nulls(len(texts), pa.list_(pa.string())),
            "foreign": pa.nulls(len(texts), pa.bool_()),
            "length": integers(found.words).cast(pa.int32()),
            "unknown_words": integers(found.unknown_words).cast(pa.int32()),
        }
        if least_certainty is not None:
            columns["abstained"] = booleans(to_numpy(columns["certainty"]) < least_certainty)
        if self.policy.foreign:
            columns["foreign"] = booleans(self.policy.foreign(found))
        if self._asked.other:
            columns |= _as_other(columns, self._asked.other, decision.several)
        if self._asked.top:
            columns |= decision.top(found.logits, manifest.labels, self._asked.top)
        if self._asked.explain and isinstance(ngrams := self.sources.by_name[WORDS], NgramSource):
            columns["words"] = driving_words(ngrams.model, batch.words, decision.choose(found.logits))
        return Classified(found.logits, pa.table(columns))

    def warm_up(self) -> None:
        """Puts a text through every source, including those that it would not reach."""
        batch = self.sources.batch(texts := strings(["warm up"]))
        for source in self.sources.by_name.values():
            source.logits(batch, batch.rows)
        self(texts)

    def _load_the_rest(self) -> bool:
        """Reads what the sources would otherwise read when they first needed it."""
        sources, description = self.sources, self._manifest.sources
        threaded = getattr(sources.by_name.get(NETWORK), "threaded", False)
        _ = sources.known_words
        if sources.encoder and any(source.cost != Cost(0, 0) for source in sources.by_name.values()):
            _, threaded = sources.encoder.tokenizer, sources.encoder.runtime.threaded or threaded
        elif sources.encoder and description.words_are_tokens:
            _ = sources.encoder.tokenizer
        return threaded


def _as_other(columns: dict[str, pa.Array], name: str, several: bool) -> dict[str, pa.Array]:
    """The label and the confidence of foreign texts: the chance that the model's own answer would be wrong."""
    other = {
        "label": repeated(name, len(columns["label"])).cast(pa.string()),
        "confidence": floats(1 - to_numpy(columns["certainty"])),
    }
    if several:
        other = {key: pa.FixedSizeListArray.from_arrays(own, 1).cast(columns[key].type) for key, own in other.items()}
    return {key: pc.if_else(columns["foreign"], own, columns[key]) for key, own in other.items()}


def _with_folders(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[:depth]) for depth in range(1, len(names) + 1)]
