"""What this install can do. `docsieve` has everything, and `docsieve-lite` only what classifying on a CPU needs."""

from contextlib import suppress
from importlib.util import find_spec

from docsieve.errors import DocsieveError

TORCH, RAY = ("torch", "transformers"), ("ray",)


def has_libraries(names: tuple[str, ...]) -> bool:
    return all(map(find_spec, names))


def require_full_install(purpose: str, libraries: tuple[str, ...] = TORCH) -> None:
    """Say what to install if `libraries` are missing. `purpose` begins that sentence, as in "This model"."""
    if not has_libraries(libraries):
        raise DocsieveError(
            f"{purpose} needs the full install of docsieve, with PyTorch and Ray. Run `pip uninstall docsieve-lite`, "
            "then `pip install .` in a checkout, or install docsieve's git URL without #subdirectory=lite."
        )


def installed_version(*distributions: str) -> str | None:
    """The version of the first of these that is installed."""
    from importlib import metadata

    for name in distributions:
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(name)
    return None


def docsieve_version() -> str | None:
    return installed_version("docsieve", "docsieve-lite")
