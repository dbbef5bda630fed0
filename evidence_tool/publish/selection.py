"""Which datasets a target hears of, and by what names: its `datasets` and `names` settings."""

from fnmatch import fnmatchcase

from evidence_tool.common.errors import EvidenceError
from evidence_tool.config.settings import TargetSettings
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Dataset


class Selection:
    """A name that covers nothing is an error: the cursor would pass the events that were meant."""

    def __init__(self, view: LedgerView, settings: TargetSettings) -> None:
        self.names = {view.require(name).id: alias for name, alias in settings.names.items()}
        self._patterns = [name for name in settings.datasets if "*" in name or "?" in name]
        self._ids = {view.require(name).id for name in settings.datasets if name not in self._patterns}
        self._covered = [known.dataset for known in view.definitions().values() if self.covers(known.dataset)]
        for pattern in self._patterns:
            if not any(_matches(pattern, dataset) for dataset in self._covered):
                raise EvidenceError(
                    f"`{pattern}` matches no dataset. `evidence_tool dataset list` shows them."
                )

    def covers(self, dataset: Dataset) -> bool:
        if not self._ids and not self._patterns:
            return True
        return dataset.id in self._ids or any(_matches(pattern, dataset) for pattern in self._patterns)

    def asks_for(self, dataset: Dataset) -> bool:
        """Whether a setting singles out this covered dataset."""
        return bool(self._ids or self._patterns) or dataset.id in self.names

    def called(self, name: str) -> list[str]:
        """The ids of the covered datasets that have this name, and are given no other."""
        return [
            dataset.id for dataset in self._covered if dataset.name == name and dataset.id not in self.names
        ]


def _matches(pattern: str, dataset: Dataset) -> bool:
    names = (dataset.id, dataset.name, f"{dataset.namespace}/{dataset.name}")
    return any(fnmatchcase(name.casefold(), pattern.casefold()) for name in names)
