"""A corpus of real prose that needs no download: paragraphs of SciPy's docstrings, labelled by subpackage."""

import ast
import hashlib
import re
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

DEMO_CREDIT = "the SciPy developers (BSD licence)"
SUBPACKAGES = (
    *("integrate", "interpolate", "linalg", "ndimage", "optimize"),
    *("signal", "sparse", "spatial", "special", "stats"),
)
_MIN_WORDS = 11
_TEST_ONE_IN = 5
_NOT_PROSE = re.compile(r">>>|^\s*\.\. |^\s*[-=]{3,}|\w : |%\(\w+\)s", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z][a-z]*[,.;:]?")


def demo_splits() -> dict[str, list[dict[str, str]]]:
    """The rows of `train` and `test`, which depend on SciPy's version alone."""
    splits: dict[str, list[dict[str, str]]] = {"train": [], "test": []}
    seen: set[str] = set()
    for label, name, docstring in _docstrings():
        # Paragraphs of one docstring share rare words, so they stay on one side.
        is_test = int.from_bytes(hashlib.sha256(name.encode()).digest()) % _TEST_ONE_IN == 0
        for number, text in enumerate(_paragraphs(docstring)):
            # Related functions repeat a paragraph with a name or a number changed.
            key = " ".join(filter(_WORD.fullmatch, text.lower().split()))
            if key not in seen:
                seen.add(key)
                splits["test" if is_test else "train"].append({"id": f"{name}#{number}", "text": text, "label": label})
    return splits


def _docstrings() -> Iterator[tuple[str, str, str]]:
    """Each one's subpackage, unique name and text. Parsing, unlike importing, sees no generated docstrings."""
    root = Path(str(distribution("scipy").locate_file("scipy")))
    for label in SUBPACKAGES:
        for path in sorted((root / label).rglob("*.py")):
            name = path.relative_to(root)
            if "tests" in name.parts:
                continue
            for node in _definitions(ast.parse(path.read_bytes())):
                if docstring := ast.get_docstring(node):
                    yield label, f"{name.as_posix()}:{node.lineno}", docstring


def _definitions(parent: ast.Module | ast.ClassDef) -> Iterator[ast.FunctionDef | ast.ClassDef]:
    for node in parent.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node
        if isinstance(node, ast.ClassDef):
            yield from _definitions(node)


def _paragraphs(docstring: str) -> Iterator[str]:
    for block in re.split(r"\n\s*\n", docstring):
        block = re.sub(r"\A.+\n-{3,}\n", "", block)  # A section's heading.
        tokens = block.split()
        words = sum(bool(_WORD.fullmatch(token)) for token in tokens)
        if len(tokens) >= _MIN_WORDS and words >= 0.6 * len(tokens) and not _NOT_PROSE.search(block):
            yield " ".join(tokens)
