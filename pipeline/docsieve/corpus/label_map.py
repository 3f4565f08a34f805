"""Renaming and merging classes."""

from collections.abc import Iterable, Mapping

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
