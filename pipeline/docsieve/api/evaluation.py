"""`Classifier.evaluate`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from docsieve.api.caller import as_guest
from docsieve.api.frames import FrameStore
from docsieve.api.keywords import Keywords
from docsieve.config.loading import validated
from docsieve.config.reading import ReadSettings
from docsieve.errors import DocsieveError
from docsieve.evaluation.metrics import Metrics
from docsieve.workflows import evaluate as workflow

if TYPE_CHECKING:
    from docsieve.classifier.classifier import Classifier


@dataclass(frozen=True, repr=False)
class Scores(Metrics):
    left_out: dict[str, int] = field(kw_only=True)
    """Rows that were not scored, by reason."""
    mistakes: list[workflow.Mistake] = field(kw_only=True)
    """The most confident first."""

    def __repr__(self) -> str:
        """Short, for the last line of a notebook's cell."""
        scores = ", ".join(f"{name}={getattr(self, name):.4f}" for name in ("accuracy", "micro_f1", "macro_f1"))
        return f"Scores(texts={self.texts}, {scores}, ...)"


def evaluate(classifier: Classifier, data: Any, **options: Any) -> Scores:
    """Of the version that `classifier` has loaded, with its shortcuts, even if another has gone live since."""
    with as_guest():
        keywords, manifest = Keywords(options), classifier.manifest
        reading, run_options = keywords.reading(), keywords.run_options()
        if keywords.rest:
            raise DocsieveError(
                f'evaluate has no keyword "{next(iter(keywords.rest))}". It takes those for reading, such as '
                "text_column, and for where to run, such as engine. Give `exact` or `budget` to Classifier.load."
            )
        columns = validated(ReadSettings, manifest.reading.model_dump() | reading)
        with FrameStore.open(run_options.cache_dir, columns) as frames:
            labelled = frames.locate(data, "data")
            found = workflow.evaluate(
                classifier.location, labelled, reading, run_options, classifier.answering, model_id=manifest.model_id
            )
        return Scores(**vars(found.metrics), left_out=dict(found.left_out), mistakes=found.mistakes)
