"""Train a document classifier from a labelled file, then classify millions of documents with it."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from docsieve.errors import DocsieveError

if TYPE_CHECKING:
    from docsieve.api.training import train
    from docsieve.classifier.batches import BatchClassifier
    from docsieve.classifier.classifier import Classifier, Prediction

__all__ = ["BatchClassifier", "Classifier", "DocsieveError", "Prediction", "train"]

# No submodule may have one of these names: importing it would put the module in the place of the function.
_MODULES = {
    "BatchClassifier": "classifier.batches",
    "Classifier": "classifier.classifier",
    "Prediction": "classifier.classifier",
    "train": "api.training",
}

# PyG calls torch.jit.script as it is imported. docsieve runs no TorchScript, so the warning does not concern its users.
warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts at once."""
    if name not in _MODULES:
        raise AttributeError(f"module 'docsieve' has no attribute {name!r}")
    return getattr(import_module(f"docsieve.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return sorted({*globals(), *__all__})
