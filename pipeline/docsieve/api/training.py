"""`docsieve.train`."""

import os
from collections.abc import Mapping
from typing import Any

from docsieve.api.caller import as_guest
from docsieve.api.frames import FrameStore
from docsieve.api.keywords import Keywords
from docsieve.classifier.classifier import Classifier
from docsieve.classifier.versions import check_replaceable
from docsieve.corpus.training_data import TrainingData
from docsieve.errors import DocsieveError
from docsieve.install import require_full_install
from docsieve.store.location import Location


def train(
    data: Any,
    out: str | os.PathLike[str],
    *,
    unlabelled: Any = None,
    corrections: Any = None,
    label_map: Any = None,
    mlflow: bool = False,
    **settings: Any,
) -> Classifier:
    """Train as `docsieve train` does, save the model in the folder `out`, and return it.

    `data`, `unlabelled` and `corrections` are each a path or URI, a pandas or Polars frame, an Arrow table or a
    Hugging Face data set. `data` may also be a dict of frames by split, and `data` and `unlabelled` a list of inputs.
    `label_map` is a file, or a dict from old names to new. The other keywords have the names of the command's flags:

        docsieve.train(frame, "models/tickets", text_column="body", preset="fast", set={"split.test": 0.2})
    """
    with as_guest():
        require_full_install("Training")
        keywords, folder = Keywords(settings), Location.of(out)
        options, chosen = keywords.run_options(), keywords.settings()
        check_replaceable(folder)
        if isinstance(label_map, Mapping):
            label_map = {"from": list(map(str, label_map)), "to": list(label_map.values())} if label_map else None
        with FrameStore.open(options.cache_dir, chosen.data) as frames:
            inputs = TrainingData(
                labelled=frames.locate_all(data, "data"),
                unlabelled=frames.locate_all(unlabelled, "unlabelled"),
                corrections=None if corrections is None else frames.locate(corrections, "corrections"),
                label_map=None if label_map is None else frames.locate(label_map, "label_map"),
            )
            if not inputs.labelled:
                raise DocsieveError("`data` is empty. Pass labelled texts: a path, or a frame.")
            from docsieve.workflows import tracking, train

            result = (tracking.train_tracked if mlflow else train.train)(inputs, folder, chosen, options)
        return Classifier.load(folder, expect_id=result.model_id)
