"""Renaming and merging classes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from scipy.cluster.hierarchy import DisjointSet

from docsieve.config.reading import ReadSettings
from docsieve.corpus.files import InputFile
from docsieve.corpus.labels import label_key
from docsieve.corpus.side_files import read_cells
from docsieve.errors import DocsieveError


class LabelMap:
    """Gives a label its new name, however the old one is spelled."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = {label_key(old): new for old, new in names.items()}

    def __call__(self, labels: Iterable[str]) -> list[str]:
        """One text's labels. Two that were merged become one."""
        renamed = (self._names.get(label_key(label), label) for label in labels)
        return list({label_key(label): label for label in renamed}.values())

    def each(self, lists: Iterable[Sequence[str]]) -> list[list[str]]:
        """Many texts' labels, of which few differ."""
        return list(map(cache(self), map(tuple, lists)))


def read_label_map(files: list[InputFile], encoding: str | None) -> dict[str, str]:
    """Old names to new ones. A new name is never renamed again, so labels of either naming can go through the map."""
    name = files[0].source
    cells = read_cells(files, [ReadSettings(text_columns=("from",), label_column="to", encoding=encoding)])
    if not cells:
        raise DocsieveError(f"The label map {name} needs the columns `from` and `to`, and a row for each old name.")
    pairs = [(old.strip(), new.strip()) for old, new in cells.values()]
    targets = {label_key(old): new for old, new in pairs}
    for old, new in pairs:
        if not new:
            raise DocsieveError(f'The label map {name} gives "{old}" no new name. Fill in `to`, or delete the row.')
        if label_key(other := targets[label_key(old)]) != label_key(new):
            raise DocsieveError(f'The label map {name} sends "{old}" to both "{new}" and "{other}". Keep one.')
        if label_key(last := targets.get(label_key(new), new)) != label_key(new):
            raise DocsieveError(
                f'The label map {name} sends "{old}" to "{new}", and "{new}" to "{last}", so "{new}" would mean two '
                "things. Send each old name straight to a name that stays."
            )
    return dict(pairs)


def joint_label_map(maps: Iterable[Mapping[str, str]], classes: Sequence[str]) -> LabelMap:
    """One naming for several models: names that any of their maps joins are one class.

    It is named after those of `classes` that it holds, or else after a new name in the maps.
    """
    pairs = [pair for names in maps for pair in names.items()]
    joined = DisjointSet(label_key(name) for pair in pairs for name in pair)
    for old, new in pairs:
        joined.merge(label_key(old), label_key(new))
    held: dict[str, list[str]] = {}
    for name in classes:
        if label_key(name) in joined:
            held.setdefault(joined[label_key(name)], []).append(name)
    names = {joined[label_key(new)]: new for _, new in pairs} | {root: " + ".join(own) for root, own in held.items()}
    return LabelMap({key: names[joined[key]] for key in joined})
