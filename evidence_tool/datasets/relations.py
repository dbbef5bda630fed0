"""Which datasets of the ledger a table in the lineage graph is."""

from collections import defaultdict
from collections.abc import Iterable

from evidence_tool.lineage.lookup import endings
from evidence_tool.verdict.definitions import EXTERNAL, Dataset


class Relations:
    def __init__(self, datasets: Iterable[Dataset]) -> None:
        self._whole: dict[str, list[Dataset]] = defaultdict(list)
        self._by_ending: dict[str, list[Dataset]] = defaultdict(list)
        for dataset in datasets:
            if relation := dataset.relation or (dataset.name if dataset.kind == EXTERNAL else None):
                self._whole[relation.casefold()].append(dataset)
                for ending in endings(relation):
                    self._by_ending[ending].append(dataset)

    def matching(self, table_id: str) -> list[Dataset]:
        """Either name may leave out the database, and the table's its schema too. Case does not count."""
        names = endings(table_id.removeprefix("table:"))
        found = self._whole.get(names[0]) or self._by_ending.get(names[0])
        return found or next((self._whole[name] for name in names[1:-1] if name in self._whole), [])


def is_ambiguous(matches: list[Dataset]) -> bool:
    """A source may name a model's table. Two different tables are a guess that must not be made."""
    return len({(dataset.relation or dataset.id).casefold() for dataset in matches}) > 1
