"""What a saved model learns from validation besides its mix: its cascade, its held-out answers and its profile."""

import numpy as np

from docsieve.cascade.decision import mix
from docsieve.cascade.exit_fitting import FEWEST_TEXTS, Readings, Sample, fit_cascade, held_out
from docsieve.cascade.exits import CASCADE_FILE, HELD_OUT_FILE, RANGES_FILE
from docsieve.corpus.shards import sample_rows
from docsieve.nightly.drift import PROFILE_FILE, Profile
from docsieve.progress import progress
from docsieve.store.location import Location
from docsieve.text.vocabulary import Vocabulary
from docsieve.text.words import Words
from docsieve.training.near_copies import near_copies
from docsieve.workflows.candidate import WHOLE, Candidate

_MOST_TEXTS, _MOST_LOGITS = 5000, 2_000_000


def calibrate(model: Candidate, scratch: Location) -> dict[str, Location]:
    """Writes the files in `scratch`, and gives all that the cascade needs by their names in the saved model."""
    corpus, settings, whole = model.run.corpus, model.run.settings, model.mixes[WHOLE]
    files = {PROFILE_FILE: scratch / PROFILE_FILE}
    if not corpus.rows("validation"):
        files[PROFILE_FILE].write_json(Profile().to_json())
        return files
    lengths, unknown = _count_words(model)
    answers = model.answers(WHOLE, whole.fused.held_out)
    answers = answers.append_column("length", [lengths]).append_column("unknown_words", [unknown])
    files[PROFILE_FILE].write_json(Profile.of(answers).to_json())

    rows = sample_rows(len(lengths), min(_MOST_TEXTS, _MOST_LOGITS // len(corpus.labels)))
    labels, exact = corpus.classes("validation")[rows], whole.fused.held_out[rows]
    sample = Sample(whole.decision, labels, exact, lengths[rows], unknown[rows], near_copies(model.run, rows))
    table = held_out(sample, [], [exact, exact])
    if settings.cascade.enabled and settings.uses_evidence and len(rows) >= FEWEST_TEXTS:
        readings, needed = _readings(model, sample, rows)
        with progress("Choosing the shortcuts"):
            cascade, table = fit_cascade(sample, model.logits["words"][rows], readings, settings.cascade.budget)
        cascade.write(scratch / CASCADE_FILE)
        files |= needed | {CASCADE_FILE: scratch / CASCADE_FILE}
    table.write(scratch / HELD_OUT_FILE)
    return files | {HELD_OUT_FILE: scratch / HELD_OUT_FILE}


def _count_words(model: Candidate) -> np.ndarray:
    """[2, validation texts]: their words, and those that the network lacks."""
    vocabulary = Vocabulary.read(model.fitted.files["vocabulary.parquet"])
    shards = (Words.of(model.fitted.split(shard.texts())) for shard in model.run.corpus.shards["validation"])
    return np.hstack([(words.lengths, vocabulary.unknown(words)) for words in shards])


def _readings(model: Candidate, sample: Sample, rows: np.ndarray) -> tuple[Readings, dict[str, Location]]:
    settings, read = model.run.settings.cascade, model.fitted.read_exits
    if read is None:
        return Readings(sample.exact, {}, np.maximum(sample.lengths, 1)), {}
    found = read(rows, settings.int8)
    if found.ranges:
        fusion, sources = model.mixes[WHOLE].fused.fusion, [logits[rows] for logits in model.logits.values()]
        whole = sample.exact + mix(fusion, [*found.whole, sources[-1]]) - mix(fusion, sources)
        if sample.loss(whole) <= settings.budget / 2:
            return Readings(whole, found.heads, found.tokens, found.depth, int8=True), {RANGES_FILE: found.ranges}
        found = read(rows, False)
    return Readings(sample.exact, found.heads, found.tokens, found.depth), {}
