"""Train a document classifier from a labelled file, then classify millions of documents with it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from docsieve.errors import DocsieveError

if TYPE_CHECKING:
    from docsieve.classifier.batches import BatchClassifier
    from docsieve.classifier.classifier import Classifier, Prediction

__all__ = ["BatchClassifier", "Classifier", "DocsieveError", "Prediction"]

_MODULES = {"BatchClassifier": "batches", "Classifier": "classifier", "Prediction": "classifier"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts at once."""
    if name not in _MODULES:
        raise AttributeError(f"module 'docsieve' has no attribute {name!r}")
    return getattr(import_module(f"docsieve.classifier.{_MODULES[name]}"), name)
