"""A model's folder, loaded: from a batch of texts to a table of answers."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from docsieve.cascade.answering import answer
from docsieve.cascade.sources import NETWORK, WORDS, Sources
from docsieve.classifier.manifest import FORMAT_VERSION, Manifest
from docsieve.classifier.policy import Policy
from docsieve.classifier.upgrades import upgrade_files
from docsieve.config.answering import Answering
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
                folder, [name for name in manifest.files if route.whole or not name.startswith(ENCODER_FOLDER)]
            )
            files: Files = {name: folder / name for path in manifest.files for name in _with_folders(path)}
            if manifest.docsieve_format < FORMAT_VERSION:
                files = upgrade_files(files, stack.enter_context(scratch_folder()))
            names = dict.fromkeys([*route.source_names, *[WORDS] * asked.explain])
            self.sources = Sources(files, manifest.sources, names, int8=policy.cascade.int8)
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
            "length": found.lengths.astype(np.int32),
            "unknown_words": found.unknown.astype(np.int32),
        }
        if least_certainty is not None:
            columns["abstained"] = np.asarray(columns["certainty"]) < least_certainty
        if self._asked.top:
            columns |= decision.top(found.logits, manifest.labels, self._asked.top)
        if self._asked.explain and isinstance(ngrams := self.sources.by_name[WORDS], NgramSource):
            columns["words"] = driving_words(ngrams.model, batch.words, decision.choose(found.logits))
        return Classified(found.logits, pa.table(columns))

    def warm_up(self) -> None:
        """Puts a text through every source, including those that it would not reach."""
        batch = self.sources.batch(texts := pa.array(["warm up"], pa.large_string()))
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


def _with_folders(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[:depth]) for depth in range(1, len(names) + 1)]
