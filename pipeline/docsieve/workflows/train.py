"""`docsieve train`: from labelled files to a saved model."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import pyarrow as pa

from docsieve.cascade.exits import CASCADE_FILE, HELD_OUT_FILE
from docsieve.cascade.foreign import Answers, ForeignTest
from docsieve.cascade.selection import best_model
from docsieve.cascade.shortcuts import Shortcuts, fit_shortcuts
from docsieve.cascade.sources import WORDS
from docsieve.cascade.trained_model import WHOLE, TrainedModel, refit_ngrams
from docsieve.classifier.manifest import Manifest
from docsieve.classifier.policy import FOREIGN_FILE, NGRAMS_FOREIGN_FILE
from docsieve.classifier.versions import PROVENANCE_FILE, check_replaceable, live_metrics, write_model
from docsieve.config.answering import COLUMN_SETTINGS
from docsieve.config.run import RunOptions
from docsieve.config.settings import Settings, WordSettings
from docsieve.corpus.sharding import read_corpus
from docsieve.corpus.training_data import TrainingData
from docsieve.engine.choice import for_machine, open_engine
from docsieve.errors import DocsieveError, without_credentials
from docsieve.evaluation.model_scores import measure_model
from docsieve.evaluation.seen import SEEN_FILE, write_seen
from docsieve.evaluation.training_result import TrainingResult
from docsieve.nightly.drift import PROFILE_FILE, Profile
from docsieve.report.illustrations import class_words, plot_of
from docsieve.report.model_page import render_model_page
from docsieve.store.cache import Cache
from docsieve.store.location import Location
from docsieve.text.stop_words import stop_words
from docsieve.training.run import Run
from docsieve.workflows.provenance import describe_training


def train(data: TrainingData, out: Location, settings: Settings, options: RunOptions) -> TrainingResult:
    started = time.monotonic()
    check_replaceable(out)
    _check_word_files(settings.words)
    inputs = [place for place in (*data.labelled, *data.unlabelled) if place.exists()]
    with (
        Cache.open(options.cache_dir) as cache,
        cache.scratch("saving") as scratch,
        open_engine(for_machine(options), shared=[cache.root, *inputs]) as engine,
    ):
        corpus = read_corpus(engine, cache, data, settings)
        provenance = describe_training(data, corpus, out, settings)

        model, choices = best_model(Run(engine, cache, settings, corpus))
        shortcuts = fit_shortcuts(model)
        final = refit_ngrams(model.parts)
        files = dict(_each_file(final.files | _write_calibration(model, shortcuts, scratch)))
        files[SEEN_FILE] = write_seen(cache, corpus)
        manifest = _describe(model).with_files(files)

        # Everything is fitted. Only now is the test split read, through a copy of the model as users will load it.
        write_model(scratch / "model", manifest, files, {})
        result = measure_model(model, final, choices, scratch / "model", started)
        page = render_model_page(
            result, model.parts.run.settings, plot_of(final), shortcuts.cascade, class_words(final), live_metrics(out)
        )
        beside = {"metrics.json": json.dumps(asdict(result), indent=2) + "\n", "report.html": page}
        write_model(
            out,
            manifest,
            files,
            {name: text.encode() for name, text in beside.items()} | {PROVENANCE_FILE: provenance.to_bytes()},
        )
    return result


def _check_word_files(words: WordSettings) -> None:
    """Before the corpus is read, which may take minutes."""
    stop_words(words.stop_words)
    if words.vectors is not None and not (words.vectors and Location.of(words.vectors).info().is_file):
        raise DocsieveError(f'There is no file "{words.vectors}". --word-vectors names a GloVe or word2vec text file.')


def _write_calibration(model: TrainedModel, shortcuts: Shortcuts, folder: Location) -> dict[str, Location]:
    """The files of what was learned from the held-out rows, by their names in the saved model."""
    whole, scored, profile = model.mixes[WHOLE], model.held_out, Profile()
    files = {name: folder / name for name in (PROFILE_FILE, CASCADE_FILE)}
    if len(model.labels):
        columns = whole.decision.columns(whole.held_out, model.parts.run.corpus.labels)
        columns |= {"length": scored.lengths, "unknown_words": scored.unknown}
        for name, file in {WHOLE: FOREIGN_FILE, WORDS: NGRAMS_FOREIGN_FILE}.items():
            if own := model.mixes.get(name):
                logits = own.mix(scored.logits)  # The threshold must be on the saved mix's scale, not on each fold's.
                answers = Answers(logits, scored.logits.get(WORDS), scored.lengths, scored.unknown)
                right = own.decision.right(own.held_out, model.labels)
                if foreign := ForeignTest.fit(answers, right, own.decision.several):
                    files.setdefault(file, folder / file).write_json(asdict(foreign))
                    columns.setdefault("foreign", foreign(answers))
        profile = Profile.of(pa.table(columns))
    files[PROFILE_FILE].write_json(profile.to_json())
    shortcuts.cascade.write(files[CASCADE_FILE])
    if shortcuts.held_out:
        shortcuts.held_out.write(files.setdefault(HELD_OUT_FILE, folder / HELD_OUT_FILE))
    return files | shortcuts.files


def _describe(model: TrainedModel) -> Manifest:
    run, whole = model.parts.run, model.mixes[WHOLE]
    record = json.loads(run.settings.model_dump_json(), object_hook=_without_secrets)
    return Manifest(
        labels=run.corpus.labels,
        sources=model.parts.description,
        mix=whole.mix,
        decision=whole.decision,
        budget=run.settings.cascade.budget,
        columns={key: record["data"][key] for key in COLUMN_SETTINGS},
        label_map=run.corpus.label_map,
        settings=record,
    )


def _without_secrets(section: dict[str, object]) -> dict[str, object]:
    return {key: without_credentials(value) if isinstance(value, str) else value for key, value in section.items()}


def _each_file(places: Mapping[str, Location]) -> Iterator[tuple[str, Location]]:
    for name, place in places.items():
        if place.is_dir():
            names = [info.base_name for info in place.listing() if not info.base_name.startswith(".")]
            yield from _each_file({f"{name}/{inner}": place / inner for inner in names})
        else:
            yield name, place
