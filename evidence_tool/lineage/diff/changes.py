"""The answer of `lineage diff`."""

from typing import Literal

from msgspec import Struct

Kind = Literal["broken", "removed", "loosened", "changed", "added"]
WORST_FIRST: tuple[Kind, ...] = ("broken", "removed", "loosened", "changed", "added")


class Change(Struct, frozen=True):
    name: str
    change: Kind
    reason: str = ""
    is_direct: bool = True  # false if only something upstream was edited


class Diff(Struct):
    models: list[Change]  # and sources, seeds and snapshots, where more than single columns change
    columns: list[Change]
    metrics: list[Change]
    exposures: list[Change]
    checks: list[Change]  # never those that were added or tightened
    not_understood: list[str]  # models that were compared as text, and depend on all their inputs

    def sections(self) -> dict[str, list[Change]]:
        names = ("exposures", "metrics", "checks", "models", "columns")
        return {name: changes for name in names if (changes := getattr(self, name))}

    def meets(self, condition: str) -> bool:
        """Whether this value of `--fail-on` applies. An addition never does."""
        if condition == "breaking":
            lost = [change for change in self.metrics + self.exposures if change.change == "removed"]
            return bool(lost) or any(
                change.change == "broken" for changes in self.sections().values() for change in changes
            )
        return any(
            change.change != "added"
            for name, changes in self.sections().items()
            if condition in (name, "any")
            for change in changes
        )


def worst_first(changes: list[Change]) -> list[Change]:
    return sorted(changes, key=lambda item: (WORST_FIRST.index(item.change), not item.is_direct, item.name))
