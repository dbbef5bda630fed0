"""What an asset's earlier profiles say, as far as a new one needs it."""

from collections.abc import Collection, Iterable
from datetime import datetime

from evidence_tool.verdict.facts import DAWN, Measured, Profiled
from evidence_tool.warehouse.profiles import Profile


class ProfileHistory:
    def __init__(self, facts: Iterable[Profiled], new: Profile) -> None:
        self._facts, self._new = sorted(facts, key=lambda fact: fact.at), new
        split = new.partitioning
        column = split.column.strip('"`').lower() if split else ""
        self.divided_by = f"{column} {split.zone}" if split and split.zone else column
        self.columns = {fact.recipe: fact.columns for fact in self._facts if fact.columns}  # by recipe
        self.is_new_recipe = new.recipe not in self.columns
        self.columns[new.recipe] = new.columns
        # The recipes under which a key stood for other rows.
        self.otherwise_divided = {fact.recipe for fact in self._facts if fact.divided_by != self.divided_by}
        self.reshaped_at = max((fact.started for fact in self._facts if fact.reshaped), default=DAWN)

    def later(self) -> list[Profiled]:
        """Those that began after the new one, and were recorded before it."""
        return [fact for fact in self._facts if not fact.failure and fact.started >= self._new.started]

    def versions(self) -> dict[str, Measured]:
        """Each partition's newest."""
        alike = (fact for fact in self._facts if fact.divided_by == self.divided_by)
        return {key: version for fact in alike for key, version in fact.partitions.items()}

    def wholes(self) -> list[tuple[datetime, Measured]]:
        return [(fact.started, fact.whole) for fact in self._facts if fact.whole]

    def failed(self) -> set[str]:
        """The partitions whose newest profile failed."""
        failed: set[str] = set()
        for fact in self._facts:
            failed = failed.union(fact.keys) if fact.failure else failed.difference(fact.keys)
        return failed

    def has_new_shape(self, built_at: datetime, excluded: Collection[str]) -> bool:
        """Whether the table's columns have changed since the last profile, with no build in between."""
        new, last = self._new, next((fact for fact in reversed(self._facts) if fact.recipe), None)
        if last is None or last.started < built_at:
            return False
        if (last.method, last.engine_version) != (new.method, new.engine_version):
            return False  # its types may only have new names
        ignored = {name.lower() for name in (*last.excluded, *excluded)}
        differing = self.columns.get(last.recipe, new.columns).items() ^ new.columns.items()
        return any(name.lower() not in ignored for name, _ in differing)
