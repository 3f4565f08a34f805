"""`docsieve evaluate`: a saved model's scores on labelled documents. Only counts leave the workers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from docsieve.classifier.manifest import read_manifest
from docsieve.config.loading import validated
from docsieve.config.reading import ReadSettings
from docsieve.config.run import RunOptions
from docsieve.corpus.layout import evaluation_files
from docsieve.corpus.reader import Part
from docsieve.engine import gather
from docsieve.errors import DocsieveError
from docsieve.nightly.tasks import text_bytes
from docsieve.progress import log, progress
from docsieve.recipes.engines import for_size, open_engine
from docsieve.recipes.sharding import describe_left_out, group_parts, labelled_rows
from docsieve.store.location import Location
from docsieve.training.metrics import Confusion, Metrics, count_confusion, warn_of_unseen_labels

_TASK_BYTES = 256 << 10


def evaluate(
    model: Location, labelled: Location, reading: Mapping[str, Any], options: RunOptions
) -> tuple[Metrics, Counter[str]]:
    """The scores, and the rows left out by reason. `reading` overrides the columns that the model remembers."""
    manifest = read_manifest(model)
    columns = manifest.settings.data.model_dump(include={"text_columns", "label_column"})
    settings = validated(ReadSettings, {**columns, **reading})
    files = evaluation_files(labelled)
    groups = group_parts(files, settings, _TASK_BYTES)
    options = for_size(options, sum(map(text_bytes, files)))
    with (
        open_engine(options, read_only=True, shared=[manifest.folder(model), files[0].location]) as engine,
        progress("Evaluating") as report,
    ):
        counts = gather(
            engine.map_with(partial(_start, model, manifest.model_id, settings), groups), len(groups), report
        )
    confusion, left_out = sum((found for found, _ in counts), Confusion()), sum((n for _, n in counts), Counter[str]())
    if not confusion:
        raise DocsieveError(f"No row of {labelled} has both a text and a label. {describe_left_out(left_out)}")
    if left_out:
        log.warning("%s", describe_left_out(left_out))
    metrics = Metrics.of(confusion, manifest.labels)
    warn_of_unseen_labels(metrics)
    return metrics, left_out


def _start(
    model: Location, model_id: str, settings: ReadSettings
) -> Callable[[Sequence[Part]], tuple[Confusion, Counter[str]]]:
    from docsieve.classifier.classifier import Classifier

    classifier = Classifier.load(model, expect_id=model_id)

    def score(parts: Sequence[Part]) -> tuple[Confusion, Counter[str]]:
        confusion, left_out = Confusion(), Counter[str]()
        for rows in labelled_rows(parts, settings, left_out):
            predicted = classifier.classify(rows["text"])["label"].to_pylist()
            confusion += count_confusion(rows["label"].to_pylist(), predicted, classifier.labels)
        return confusion, left_out

    return score
