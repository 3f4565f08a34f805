"""Choosing the encoder, and what it reads of a long text, by a linear probe on some training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pyarrow.compute as pc

from docsieve.config.encoder import AUTO, EncoderSettings
from docsieve.corpus.shards import sample_rows
from docsieve.encoder.candidates import BASE, SMALL, Candidate, Shortlist
from docsieve.encoder.contest import Contest, Trial
from docsieve.encoder.language import foreign_share
from docsieve.encoder.pretrained import english_words, pretrained
from docsieve.encoder.probing import Reading, probe
from docsieve.encoder.tokens import Pooling, Tokenizer, TokenLists
from docsieve.encoder.usage import Usage
from docsieve.errors import DocsieveError
from docsieve.progress import log
from docsieve.store.location import Location
from docsieve.training.run import Run

_PROBE_TOKENS = 64
_FEWEST_TEXTS, _MOST_TEXTS, _TEXTS_PER_CLASS = 300, 1500, 8
_FEWEST_READING_TEXTS, _MOST_READING_TEXTS = 100, 600
_LONGEST = 512
_LONG_SHARE = 0.15  # With fewer texts over the limit, no other reading could gain enough to show.
_SOME_FOREIGN, _MUCH_FOREIGN = 0.1, 0.25

# In points of probe accuracy.
_PRIOR_SPREAD = 4
_LOWEST_PRICE, _HIGHEST_PRICE = 0.3, 3.3
_READING_SPREAD, _LONGER_PRIOR, _PASSAGE_PRIOR = 1, 1, -0.2

_HALF_PRICE_TOKENS, _BYTES_PER_TOKEN = 1_000_000, 4.5
_PRICE_FACTORS = {"fast": 2, "best": 0}


@dataclass(frozen=True)
class ChoiceRecord:
    name: str
    revision: str | None
    reading: str
    reason: str
    """Why this encoder, in a few sentences."""
    encoders: list[Trial]
    readings: list[Trial]


@dataclass(frozen=True)
class EncoderChoice:
    settings: EncoderSettings
    """With nothing left to choose."""
    record: ChoiceRecord


def choose_encoder(run: Run, *, frozen: bool = False) -> EncoderChoice:
    """Settle what `run.settings.encoder` leaves open, and log the reasons.

    `frozen` says that it will not be fine-tuned, whatever the settings say.
    """
    given = run.settings.encoder
    chooser = _Chooser(run, frozen or not run.settings.finetune.enabled)
    name, reason, encoders = chooser.encoder() if given.name == AUTO else (given.name, "The settings name it.", [])
    folder = pretrained(run.cache, name)
    reading, readings = chooser.reading(folder)
    record = ChoiceRecord(name, Usage.read(folder).revision, _describe(reading), reason, encoders, readings)
    for trial in [*encoders, *readings]:
        score = "" if trial.accuracy is None else f"{trial.accuracy:.1%} at {trial.cost:.2g} times the cost, "
        log.info("  %s: %s%s", trial.option, score, trial.outcome)
    log.info("The encoder is %s, on %s. %s", name, record.reading, reason)
    chosen = {"name": name, "pooling": chooser.pooling(folder), **vars(reading)}
    return EncoderChoice(given.model_copy(update=chosen), record)


class _Chooser:
    def __init__(self, run: Run, frozen: bool) -> None:
        self.run, self.given, self.frozen = run, run.settings.encoder, frozen
        labelled = run.corpus.rows("train")
        wanted = max(labelled // (15 if frozen else 5), _TEXTS_PER_CLASS * len(run.corpus.labels), _FEWEST_TEXTS)
        self.rows = sample_rows(labelled, min(wanted, _MOST_TEXTS))
        self.texts = run.corpus.texts("train", self.rows)
        lengths = np.minimum(np.asarray(pc.binary_length(self.texts)) / _BYTES_PER_TOKEN, self.given.max_tokens)
        self.price = _price(float(lengths.mean()) * labelled) * _PRICE_FACTORS.get(run.settings.preset, 1)

    def encoder(self) -> tuple[str, str, list[Trial]]:
        """Its name, the reason, and what was tried."""
        languages, language = self._languages()
        contest, missing, preset = Contest(self.price, _PRIOR_SPREAD), [], self.run.settings.preset

        def enter(candidates: Sequence[Candidate]) -> None:
            for candidate in candidates:
                if not contest.could_win(candidate.cost):
                    contest.skip(candidate.name, candidate.cost, "it could not gain enough for its cost")
                    continue
                try:
                    folder = pretrained(self.run.cache, candidate.name)
                except DocsieveError as error:
                    missing.append(error)
                    contest.skip(candidate.name, candidate.cost, "it could not be downloaded")
                    continue
                title, reading = f"Trying {candidate.name}", Reading(_PROBE_TOKENS)
                (scores,) = probe(self.run, title, folder, self.pooling(folder), self.rows, [reading])
                favoured = candidate.favourite and self.frozen and preset != "fast"
                contest.enter(candidate.name, scores, candidate.cost, favoured=favoured)

        # Offline, it goes on to the next list while no encoder is at hand.
        substitutes = SMALL.multilingual if self.given.multilingual else SMALL.both
        for candidates in (languages(BASE if preset == "best" else SMALL), languages(SMALL), substitutes):
            if not contest.values:
                enter([candidate for candidate in candidates if candidate.name not in contest.skipped])
        if not contest.values:
            raise missing[0]
        reason = f"{language} A linear probe on {len(self.rows):,} training texts compared the candidates"
        reason += f", and twice the cost had to gain {self.price:.1f} points." if self.price else "."
        if missing:
            log.warning("Some encoders could not be downloaded, so the choice is among those at hand. %s", missing[0])
            reason += " The choice was among those at hand, as others could not be downloaded."
        return contest.leader, reason, contest.trials()

    def reading(self, encoder: Location) -> tuple[Reading, list[Trial]]:
        """What it is to read, and what was tried. A setting that the user or the preset gave is not varied."""
        given, fixed = self.given, self.given.model_fields_set
        recommended = Usage.read(encoder).max_tokens or _LONGEST
        limit = given.max_tokens if "max_tokens" in fixed and given.name != AUTO else min(given.max_tokens, recommended)
        start = Reading(limit, given.passages)
        if len(self.rows) < _FEWEST_READING_TEXTS:
            return start, []
        limit, longest = (Tokenizer(encoder, most).max_tokens for most in (limit, min(recommended, _LONGEST)))
        options = [start] if "passages" in fixed else [start, Reading(limit, 2), Reading(limit, 4)]
        if "max_tokens" not in fixed and longest > limit:
            options.append(Reading(longest, given.passages if "passages" in fixed else 2))
        tokenizer = Tokenizer(encoder, max(limit + 1, longest), beyond_the_model=True)
        lengths = TokenLists.of(tokenizer.ids(self.texts)).lengths
        if len(options) == 1 or np.mean(lengths > limit) < _LONG_SHARE:
            return start, []
        rows = self.rows[sample_rows(len(self.rows), _MOST_READING_TEXTS)]
        # Half the price, as fine-tuning and the early exits read no more of a text when the whole model does.
        contest = Contest(self.price / 2, _READING_SPREAD)
        found = probe(self.run, "Trying ways to read long texts", encoder, self.pooling(encoder), rows, options)
        for option, scores in zip(options, found, strict=True):
            longer = option.max_tokens > start.max_tokens
            cost = float(lengths.clip(max=option.max_tokens).sum() / lengths.clip(max=limit).sum()) if longer else 1
            prior = _LONGER_PRIOR if longer else _PASSAGE_PRIOR * (option.passages - 1)
            contest.enter(_describe(option), scores, cost, prior)
        return next(option for option in options if _describe(option) == contest.leader), contest.trials()

    def pooling(self, encoder: Location) -> Pooling:
        return self.given.pooling if "pooling" in self.given.model_fields_set else Usage.read(encoder).pooling

    def _languages(self) -> tuple[Callable[[Shortlist], Sequence[Candidate]], str]:
        """What picks from a shortlist the encoders that can read the texts, and a sentence on why."""
        if self.given.multilingual:
            return attrgetter("multilingual"), "A multilingual encoder was asked for."
        share = foreign_share(self.texts.to_pylist(), english_words())
        if share < _SOME_FOREIGN:
            return attrgetter("english"), "The texts are in English."
        part = "multilingual" if share >= _MUCH_FOREIGN else "both"
        return attrgetter(part), f"{share:.0%} of the texts are not in English."


def _price(tokens: float) -> float:
    """The points that twice the cost must gain on a training split of that size."""
    return _LOWEST_PRICE + (_HIGHEST_PRICE - _LOWEST_PRICE) * tokens / (tokens + _HALF_PRICE_TOKENS)


def _describe(reading: Reading) -> str:
    parts = {1: "the start", 2: "both ends"}.get(reading.passages, f"{reading.passages} passages")
    return f"up to {reading.max_tokens} tokens from {parts} of a text"
